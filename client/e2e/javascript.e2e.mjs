import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import path from "node:path";
import { after, before } from "node:test";
import { launch } from "./vscode.mjs";
import { scenariosIn } from "./workbench.mjs";

const SOURCE = `declare const ort: any;

export async function classify(data: Float32Array) {
  const session = await ort.InferenceSession.create("/models/classifier.onnx");
  const pixels = new ort.Tensor("float32", data, [1, 3, 224, 224]);
  const results = await session.run({ pixel_value: pixels });
  return results.probabilities.data;
}
`;

let vscode;
before(async () => {
  vscode = await launch({ prepare: (folder) => writeFileSync(path.join(folder, "leaves.ts"), SOURCE) });
});
after(() => vscode?.close());
const scenario = scenariosIn(() => vscode);

scenario("a wrong name in TypeScript has a squiggle, and the model a lens", async () => {
  await vscode.serverIsRunning();
  await vscode.openFile("leaves.ts");
  await vscode.editor.locator(".squiggly-error").first().waitFor();
  await vscode.page.locator(".codelens-decoration a", { hasText: "Preview Graph" }).first().waitFor();
  assert.match(await vscode.hover("pixel_value:", "has no input"), /Did you mean 'pixel_values'/);
});

scenario("a quick fix corrects the name in TypeScript", async () => {
  await vscode.quickFix("pixel_value:", "Change to 'pixel_values'");
  await vscode.line("{ pixel_values: pixels }").waitFor();
  await vscode.editor.locator(".squiggly-error").waitFor({ state: "detached" });
});
