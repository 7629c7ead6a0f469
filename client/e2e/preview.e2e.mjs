import assert from "node:assert/strict";
import { copyFileSync } from "node:fs";
import path from "node:path";
import { after, before } from "node:test";
import { assertNear, isInSight, makeModels, panelIn, topOf } from "./panel.mjs";
import { launch } from "./vscode.mjs";
import { scenariosIn } from "./workbench.mjs";

let vscode;
before(async () => {
  vscode = await launch({ prepare: makeModels });
});
after(() => vscode?.close());
const scenario = scenariosIn(() => vscode);
const { inPanel, part, press, search } = panelIn(() => vscode);

scenario("a model opens as a graph, on its input", async () => {
  await vscode.serverIsRunning();
  await vscode.openFile("deep.onnx");
  await part("closed", "layers.0").waitFor();
  assert.ok((await topOf(part("card", "x0")))[1] < 120);
  assert.equal(await inPanel(".part.closed").count(), 60);
  assert.deepEqual(await inPanel(".part.faulty").evaluateAll((all) => all.map((each) => each.ariaLabel)), [
    "layers.41",
  ]);
  await inPanel(".sidebar .card", "180 nodes").waitFor();
});

scenario("a module opens and closes in its place", async () => {
  const place = await topOf(part("closed", "layers.2"));
  await part("closed", "layers.2").dblclick();
  await part("card", "Relu '/layers.2/Relu'").waitFor();
  assertNear(await topOf(part("open", "layers.2")), place);
  await part("open", "layers.2").locator(".toggle").click();
  await part("closed", "layers.2").waitFor();
  assertNear(await topOf(part("closed", "layers.2")), place);
});

scenario("a module at the screen's edge moves up to show what it holds", async () => {
  const label = await inPanel(".part.closed").evaluateAll(
    (all) => all.findLast((each) => each.getBoundingClientRect().top < innerHeight - 30).ariaLabel,
  );
  await part("closed", label).locator(".toggle").click();
  assert.ok(await isInSight(part("open", label)));
  await press("Back (Alt+Left)");
  await part("closed", label).waitFor();
});

scenario("a slow layout shows progress, and can be cancelled and tried again", async () => {
  // The worker never gets the next graph, which looks the same as a layout that does not end.
  await inPanel("body").evaluate(() => {
    const { postMessage } = Worker.prototype;
    Worker.prototype.postMessage = () => (Worker.prototype.postMessage = postMessage);
  });
  await part("closed", "layers.2").locator(".toggle").click();
  await inPanel(".status", "Laying out").waitFor();
  await press("Cancel");
  await inPanel(".status", "cancelled").waitFor();
  assert.equal(await part("closed", "layers.2").count(), 1);
  await press("Try again");
  await part("open", "layers.2").locator(".toggle").click();
  await part("closed", "layers.2").waitFor();
});

scenario("search opens the way to a node and the sidebar shows its fault", async () => {
  await search("layers.41 matmul");
  await part("selected", "MatMul '/layers.41/MatMul'").waitFor();
  await inPanel(".sidebar .fault", "2 is not 4").waitFor();
});

scenario("a click and the arrow keys select", async () => {
  await part("card", "Relu '/layers.41/Relu'").click();
  await inPanel(".sidebar .link", "b41").waitFor();
  await inPanel(".stage").press("ArrowDown");
  await part("selected", "Add '/layers.41/Add'").waitFor();
});

scenario("the view survives a tab switch and a reload", async () => {
  const selected = () => part("selected", "Add '/layers.41/Add'");
  const place = await topOf(selected());
  await vscode.page.locator(".tab.active").dblclick();
  await vscode.openFile("classify.py");
  await vscode.tab("deep.onnx").click();
  assertNear(await topOf(selected()), place);
  await vscode.reload();
  assertNear(await topOf(selected()), place);
});

scenario("a focus view is saved as a model", async () => {
  await search("/layers.7/Relu");
  await part("selected", "Relu '/layers.7/Relu'").waitFor();
  await inPanel(".sidebar .link", "b7").waitFor();
  await press("Upstream");
  await inPanel(".focus", "Upstream of b7").waitFor();
  await press("Save as model");
  await vscode.saveAsSuggested();
  await inPanel(".breadcrumbs", "deep.part.onnx").getByText("23 nodes").waitFor();
});

scenario("a name that looks like markup stays text", async () => {
  await vscode.openFile("deep.onnx");
  await press("Show all");
  await inPanel(".focus").waitFor({ state: "hidden" });
  await search("<img");
  await inPanel(".part.selected", "<img src=x>").waitFor();
  await inPanel(".sidebar .card", "<img src=x>").waitFor();
  assert.equal(await inPanel("img").count(), 0);
});

scenario("a branch is entered, exported and left", async () => {
  await vscode.openFile("branchy.onnx");
  await inPanel("text[data-entrance]", "else_branch").click();
  await part("card", "Sinh 'b'").waitFor();
  for (const [format, content] of Object.entries({ SVG: /Sinh/, PNG: /^.PNG/, DOT: /^digraph/ })) {
    const name = `branchy.${format.toLowerCase()}`;
    await press(/^Export$/);
    await press(`Export as ${format}`);
    await vscode.saveAsSuggested();
    await vscode.page.locator(".statusbar-item", { hasText: `Saved ${name}` }).waitFor();
    assert.match(vscode.read(name), content);
  }
  await inPanel(".crumb", "branchy.onnx").click();
  await part("card", "If 'y'").waitFor();
});

scenario("the graph follows a re-export and offers fixes", async () => {
  copyFileSync(path.join(vscode.folder, "models/classifier.onnx"), path.join(vscode.folder, "branchy.onnx"));
  await part("card", "pixel_values").waitFor();
  await inPanel(".sidebar .fault button.message", "num_batches_tracked").click();
  await inPanel(".sidebar .fix", "Remove").first().click();
  await vscode.page.locator(".monaco-diff-editor .line-delete").first().waitFor();
  await vscode.row("Replace").waitFor();
  await vscode.page.keyboard.press("Escape");
  await vscode.page.locator(".monaco-diff-editor:visible").waitFor({ state: "hidden" });
});

scenario("a text model and its graph follow each other", async () => {
  await vscode.closeAllEditors();
  await vscode.openFile("urgency.onnxtxt");
  await vscode.command("ONNX: Preview Graph");
  await part("faulty", "MatMul 'expected'").waitFor();
  await vscode.tab("urgency.onnxtxt").first().click();
  await vscode.click("Sigmoid");
  await part("selected", "Sigmoid 'score'").waitFor();
  await part("card", "Mul 'weighted'").click();
  await vscode.tab("urgency.onnxtxt").first().click();
  await vscode.page.locator(".statusbar-item", { hasText: "(3 selected)" }).waitFor();
  await vscode.page.keyboard.insertText("Div");
  await part("selected", "Div 'weighted'").waitFor();
});

scenario("the picture follows the theme", async () => {
  await vscode.command("Preferences: Toggle between Light/Dark Themes");
  await inPanel('.part.card stop[stop-color="#ffffff"]').first().waitFor({ state: "attached" });
});
