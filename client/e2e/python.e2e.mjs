import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import path from "node:path";
import { after, before } from "node:test";
import { launch } from "./vscode.mjs";
import { scenariosIn } from "./workbench.mjs";

const CELLS = [
  "%env OMP_NUM_THREADS=1\nimport numpy as np\nimport onnxruntime as ort",
  'session = ort.InferenceSession("models/classifier.onnx")',
  'session.run(None, {"pixel_values": np.zeros((3, 224, 224), np.float32)})',
];

const UNLINKED = `import sys

import numpy as np
import onnxruntime as ort

session = ort.InferenceSession(sys.argv[1])
session.run(None, {sys.argv[2]: np.zeros((1, 3, 224, 224), np.float32)})
`;

function writeSources(folder) {
  writeFileSync(path.join(folder, "unlinked.py"), UNLINKED);
  const cells = CELLS.map((source) => ({ cell_type: "code", source, metadata: {}, outputs: [] }));
  const metadata = { language_info: { name: "python" } };
  writeFileSync(
    path.join(folder, "try.ipynb"),
    JSON.stringify({ cells, metadata, nbformat: 4, nbformat_minor: 4 }),
  );
}

let vscode;
before(async () => (vscode = await launch({ prepare: writeSources })));
after(() => vscode?.close());
const scenario = scenariosIn(() => vscode);

scenario("faults show before any file is opened", async () => {
  await vscode.serverIsRunning();
  await vscode.command("View: Toggle Problems");
  await vscode.problem("wrong-input-dtype").waitFor();
  await vscode.problem("shape-mismatch").first().waitFor();
  await vscode.closePanel();
});

scenario("a wrong dtype has a squiggle that explains it", async () => {
  await vscode.openFile("classify.py");
  await vscode.editor.locator(".squiggly-error").first().waitFor();
  await vscode.editor.getByText("Preview Graph").waitFor();
  assert.match(await vscode.hover("preprocess(photo)})", "float64"), /pixel_values.*float32/);
});

scenario("hover on a path describes the model", async () => {
  assert.match(await vscode.hover("models/classifier.onnx", "pixel_values"), /float32\[batch, 3, 224, 224\]/);
});

scenario("hover on a name describes the tensor", async () => {
  assert.match(await vscode.hover('"probabilities"', "Softmax"), /float32/);
});

scenario("a quick fix corrects a name", async () => {
  await vscode.quickFix('pixel_value": blank', "pixel_values");
  await vscode.line('{"pixel_values": blank}').waitFor();
  await vscode.command("View: Toggle Problems");
  await vscode.problem("wrong-input-dtype").waitFor();
  await vscode.problem("'pixel_value'").waitFor({ state: "detached" });
  await vscode.closePanel();
});

scenario("a code lens opens the graph", async () => {
  await vscode.page.locator(".codelens-decoration a", { hasText: "Preview Graph" }).first().click();
  await vscode.webview.locator("svg g.node", { hasText: "pixel_values" }).first().waitFor();
  await vscode.command("View: Close Editor");
});

scenario("an unchecked call has a hint that says why", async () => {
  await vscode.openFile("unlinked.py");
  await vscode.editor.locator(".squiggly-hint").first().waitFor();
  assert.match(await vscode.hover(".run(", "not checked"), /model=PATH/);
});

scenario("picking a model gets the call checked, and hover says against what", async () => {
  await vscode.quickFix(".run(", "Check against 'models/classifier.onnx'");
  await vscode.editor.locator(".squiggly-hint").waitFor({ state: "detached" });
  const card = await vscode.hover(".run(", "Checked in part against");
  assert.match(card, /models\/classifier\.onnx[^]*pixel_values[^]*float32\[1, 3, 224, 224\]/);
});

scenario("a notebook is checked across its cells", async () => {
  await vscode.openFile("try.ipynb");
  await vscode.page.locator(".notebookOverlay .squiggly-error").first().waitFor();
});
