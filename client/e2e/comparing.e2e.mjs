import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import path from "node:path";
import { after, before } from "node:test";
import { launch, PYTHON } from "./vscode.mjs";
import { scenariosIn } from "./workbench.mjs";

const OLD = `<ir_version: 10, opset_import: ["" : 18]>
net (float[n, 2] x) => (float[n, 2] y) <float[2, 2] w = {1, 2, 3, 4}, float[2, 2] v = {5, 6, 7, 8}>
{
  ["/stem/MatMul"] a = MatMul (x, v)
  ["/stem/Tanh"] b = Tanh (a)
  ["/body/MatMul"] c = MatMul (b, w)
  ["/body/Relu"] d = Relu (c)
  ["/head/Neg"] e = Neg (d)
  ["/head/Abs"] y = Abs (e)
}
`;
const NEW = OLD.replaceAll("Relu", "Softplus").replace("3, 4}", "3, 5}");
const SPARE = OLD.replace("<float[2, 2] w", "<float[2] spare = {0, 0}, float[2, 2] w");
const SAVE = "import sys, onnx; onnx.save(onnx.parser.parse_model(sys.argv[1]), sys.argv[2])";
const SAVE_WITH_SIDE_FILE = `import sys, numpy as np, onnx
model = onnx.parser.parse_model(sys.argv[1])
for each in model.graph.initializer:
    each.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(each), each.name))
onnx.save(model, sys.argv[2], save_as_external_data=True, location=sys.argv[2] + ".data", size_threshold=0)`;
const save = (cwd, text, name, script = SAVE) => execFileSync(PYTHON, ["-c", script, text, name], { cwd });

function prepare(folder) {
  save(folder, OLD, "first.onnx");
  save(folder, NEW, "second.onnx");
  save(folder, SPARE, "kept.onnx", SAVE_WITH_SIDE_FILE);
  writeFileSync(path.join(folder, "draft.onnxtxt"), SPARE);
}

let vscode;
before(async () => {
  vscode = await launch({ prepare, viewport: { width: 1280, height: 720 } });
});
after(() => vscode?.close());
const scenario = scenariosIn(() => vscode);
const read = (name) => readFileSync(path.join(vscode.folder, name), "latin1");
const part = (kind, ...texts) =>
  texts
    .reduce((found, hasText) => found.filter({ hasText }), vscode.webview.locator(`.part.${kind}`))
    .first();
const sidebar = () => vscode.webview.locator(".sidebar");
const inReport = (name) => vscode.webview.getByRole("cell", { name });
const tab = (name) => vscode.page.locator(".tab", { hasText: name });
const row = (text) => vscode.page.locator(".quick-input-list .monaco-list-row", { hasText: text });
const diff = () => vscode.page.locator(".monaco-diff-editor");
const titleButton = (name) => vscode.page.locator(`.editor-actions [aria-label^="${name}"]`);

async function fixTheSpareWeight() {
  await sidebar().locator(".fault button", { hasText: "spare" }).first().click();
  await sidebar().locator(".fix", { hasText: "Remove" }).first().click();
}

scenario("a comparison is drawn, and its changes are stepped through", async () => {
  await vscode.serverIsRunning();
  await vscode.openFile("second.onnx");
  await vscode.command("ONNX: Compare Models");
  await vscode.pick("first.onnx");
  await part("card", "Relu", "removed").waitFor();
  await part("card", "Softplus", "added").waitFor();
  await part("card", "MatMul", "changed").waitFor();
  await part("closed", "stem").waitFor();
  await vscode.webview.locator(".legend", { hasText: "removed" }).waitFor();
  await vscode.screenshot("comparison-opened");
  await vscode.webview.getByRole("button", { name: "Next in the list" }).click();
  await sidebar().getByText("1 of 4 values changed").waitFor();
  await vscode.webview.locator(".stage").press("n");
  await vscode.webview.locator(".legend", { hasText: "2 of 3" }).waitFor();
});

scenario("old and new are swapped", async () => {
  await titleButton("Swap Old and New").click();
  await tab("first.onnx → second.onnx").waitFor({ state: "detached" });
  await tab("second.onnx → first.onnx").waitFor();
  await part("card", "Softplus", "removed").click();
  await sidebar().getByText("Removed", { exact: true }).waitFor();
});

scenario("the report and the drawing come back after a reload", async () => {
  await titleButton("Open Comparison Report").click();
  await inReport("/body/Softplus").waitFor();
  await Promise.all([vscode.page.waitForEvent("load"), vscode.command("Developer: Reload Window")]);
  await inReport("/body/Softplus").waitFor();
  await vscode.screenshot("report-after-a-reload");
  await tab("second.onnx → first.onnx").filter({ hasNotText: ".md" }).click();
  await part("card", "Softplus", "removed").waitFor();
});

scenario("both follow a change of either file", async () => {
  save(vscode.folder, NEW.replaceAll("Softplus", "Elu"), "second.onnx");
  await part("card", "Elu", "removed").waitFor();
  save(vscode.folder, OLD.replaceAll("Relu", "Selu"), "first.onnx");
  await part("card", "Selu", "added").waitFor();
  await tab("first.onnx.md").click();
  await inReport("/body/Selu").waitFor();
});

scenario("a review ends with its diff, wherever Escape is pressed", async () => {
  await vscode.command("View: Close All Editors");
  await vscode.openFile("kept.onnx");
  const ways = [
    () => vscode.page.locator(".quick-input-box input").press("Escape"),
    async () => {
      await diff().locator(".modified .view-line", { hasText: "Tanh" }).first().click();
      await vscode.page.keyboard.press("Escape");
    },
    () => tab("Remove").locator(".codicon-close").dispatchEvent("click"),
  ];
  await sidebar().locator(".fault button", { hasText: "spare" }).first().click();
  for (const leave of ways) {
    await sidebar().locator(".fix", { hasText: "Remove" }).first().click();
    await row("Replace").waitFor();
    await leave();
    await row("Replace").waitFor({ state: "hidden" });
    await tab("Remove").waitFor({ state: "detached" });
  }
  assert.match(read("kept.onnx"), /spare/);
});

scenario("a backup with its own side file is compared and opened, and never changed", async () => {
  await sidebar().locator(".fix", { hasText: "Remove" }).first().click();
  await vscode.pick("Replace");
  await vscode.notification("Saved kept.onnx").getByRole("button", { name: "Compare with Backup" }).click();
  await part("card", "spare", "removed").waitFor();
  await sidebar().getByText("1 change, none breaking.", { exact: true }).waitFor();
  assert.match(read("kept.onnx.bak"), /kept\.onnx\.bak\.data/);
  await vscode.screenshot("comparison-with-a-backup");
  await vscode.command("View: Close All Editors");
  await vscode.page.locator(".explorer-folders-view").getByText("kept.onnx.bak", { exact: true }).click();
  await fixTheSpareWeight();
  await row("Save a Copy").waitFor();
  assert.equal(await row("Replace").count(), 0);
  await vscode.page.locator(".quick-input-box input").press("Escape");
  await diff().waitFor({ state: "detached" });
});

scenario("a fix in the sidebar edits a text model with unsaved changes in place", async () => {
  const line = (text) => vscode.page.locator(".view-line", { hasText: text });
  await vscode.command("View: Close All Editors");
  await vscode.openFile("draft.onnxtxt");
  await vscode.click("opset_import");
  await vscode.page.keyboard.press("End");
  await vscode.page.keyboard.insertText("  # unsaved");
  await vscode.command("ONNX: Preview Graph");
  await fixTheSpareWeight();
  await line("spare").waitFor({ state: "detached" });
  await line("unsaved").waitFor();
  assert.equal(read("draft.onnxtxt"), SPARE);
  await line("opset_import").click();
  await vscode.page.keyboard.press("Control+z");
  await line("spare").waitFor();
  await line("unsaved").waitFor();
});
