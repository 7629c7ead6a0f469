import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import path from "node:path";
import { after, before } from "node:test";
import { launch, PYTHON, saveModel } from "./vscode.mjs";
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
const SAVE_WITH_SIDE_FILE = `import sys, numpy as np, onnx
model = onnx.parser.parse_model(sys.argv[1])
for each in model.graph.initializer:
    each.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(each), each.name))
onnx.save(model, sys.argv[2], save_as_external_data=True, location=sys.argv[2] + ".data", size_threshold=0)`;

function prepare(folder) {
  saveModel(folder, "first.onnx", OLD);
  saveModel(folder, "second.onnx", NEW);
  execFileSync(PYTHON, ["-c", SAVE_WITH_SIDE_FILE, SPARE, "kept.onnx"], { cwd: folder });
  writeFileSync(path.join(folder, "draft.onnxtxt"), SPARE);
}

let vscode;
before(async () => {
  vscode = await launch({ prepare, viewport: { width: 1280, height: 720 } });
});
after(() => vscode?.close());
const scenario = scenariosIn(() => vscode);
const part = (kind, ...texts) =>
  texts
    .reduce((found, hasText) => found.filter({ hasText }), vscode.webview.locator(`.part.${kind}`))
    .first();
const sidebar = () => vscode.webview.locator(".sidebar");
const inReport = (name) => vscode.webview.getByRole("cell", { name });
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
  await vscode.opening(() => vscode.pick("first.onnx"));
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
  await vscode.opening(() => titleButton("Swap Old and New").click());
  await vscode.tab("first.onnx → second.onnx").waitFor({ state: "detached" });
  await vscode.tab("second.onnx → first.onnx").waitFor();
  await part("card", "Softplus", "removed").click();
  await sidebar().getByText("Removed", { exact: true }).waitFor();
});

scenario("the report and the drawing come back after a reload", async () => {
  await vscode.opening(() => titleButton("Open Comparison Report").click());
  await inReport("/body/Softplus").waitFor();
  await vscode.reload();
  await inReport("/body/Softplus").waitFor();
  await vscode.screenshot("report-after-a-reload");
  await vscode.tab("second.onnx → first.onnx").filter({ hasNotText: ".md" }).click();
  await part("card", "Softplus", "removed").waitFor();
});

scenario("both follow a change of either file", async () => {
  saveModel(vscode.folder, "second.onnx", NEW.replaceAll("Softplus", "Elu"));
  await part("card", "Elu", "removed").waitFor();
  saveModel(vscode.folder, "first.onnx", OLD.replaceAll("Relu", "Selu"));
  await part("card", "Selu", "added").waitFor();
  await vscode.tab("first.onnx.md").click();
  await inReport("/body/Selu").waitFor();
});

scenario("a review ends with its diff, wherever Escape is pressed", async () => {
  await vscode.closeAllEditors();
  await vscode.openFile("kept.onnx");
  const ways = [
    () => vscode.page.locator(".quick-input-box input").press("Escape"),
    async () => {
      await diff().locator(".modified .view-line", { hasText: "Tanh" }).first().click();
      await vscode.page.keyboard.press("Escape");
    },
    () => vscode.tab("Remove").locator(".codicon-close").dispatchEvent("click"),
  ];
  await sidebar().locator(".fault button", { hasText: "spare" }).first().click();
  for (const leave of ways) {
    await sidebar().locator(".fix", { hasText: "Remove" }).first().click();
    await vscode.row("Replace").waitFor();
    await leave();
    await vscode.row("Replace").waitFor({ state: "hidden" });
    await vscode.tab("Remove").waitFor({ state: "detached" });
  }
  assert.match(vscode.read("kept.onnx"), /spare/);
});

scenario("a backup with its own side file is compared and opened, and never changed", async () => {
  await sidebar().locator(".fix", { hasText: "Remove" }).first().click();
  await vscode.acceptReview("Replace");
  await vscode.notification("Saved kept.onnx").getByRole("button", { name: "Compare with Backup" }).click();
  await part("card", "spare", "removed").waitFor();
  await sidebar().getByText("1 change, none breaking.", { exact: true }).waitFor();
  assert.match(vscode.read("kept.onnx.bak"), /kept\.onnx\.bak\.data/);
  await vscode.screenshot("comparison-with-a-backup");
  await vscode.closeAllEditors();
  await vscode.page.locator(".explorer-folders-view").getByText("kept.onnx.bak", { exact: true }).click();
  await fixTheSpareWeight();
  await vscode.row("Save a Copy").waitFor();
  assert.equal(await vscode.row("Replace").count(), 0);
  await vscode.page.locator(".quick-input-box input").press("Escape");
  await diff().waitFor({ state: "detached" });
});

scenario("a fix in the sidebar edits a text model with unsaved changes in place", async () => {
  const line = (text) => vscode.page.locator(".view-line", { hasText: text });
  await vscode.closeAllEditors();
  await vscode.openFile("draft.onnxtxt");
  await vscode.click("opset_import");
  await vscode.page.keyboard.press("End");
  await vscode.page.keyboard.insertText("  # unsaved");
  await vscode.command("ONNX: Preview Graph");
  await fixTheSpareWeight();
  await line("spare").waitFor({ state: "detached" });
  await line("unsaved").waitFor();
  assert.equal(vscode.read("draft.onnxtxt"), SPARE);
  await line("opset_import").click();
  await vscode.page.keyboard.press("Control+z");
  await line("spare").waitFor();
  await line("unsaved").waitFor();
});
