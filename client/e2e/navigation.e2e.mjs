import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import path from "node:path";
import { after, before } from "node:test";
import { assertNear, isInSight, makeModels, panelIn, topOf } from "./panel.mjs";
import { launch, PYTHON } from "./vscode.mjs";
import { scenariosIn } from "./workbench.mjs";

// A new first node moves everything else down.
const PREPEND_NODE = `
import sys, onnx
model = onnx.load(sys.argv[1])
model.graph.input[0].name = "raw"
model.graph.node.insert(0, onnx.helper.make_node("Abs", ["raw"], ["x0"]))
onnx.save(model, sys.argv[1])
`;
const CULPRIT = "MatMul '/layers.41/MatMul'";
const RELU = "Relu '/layers.7/Relu'";

let vscode;
const errors = [];
before(async () => {
  vscode = await launch({ prepare: makeModels, viewport: { width: 1280, height: 720 } });
  vscode.page.on("pageerror", (error) => errors.push(error.message));
  vscode.page.on("console", (message) => {
    if (message.type() === "error" && /webview/.test(message.location().url)) {
      errors.push(message.text());
    }
  });
});
after(() => vscode?.close());
const scenario = scenariosIn(() => vscode);
const { inPanel, part, press, search } = panelIn(() => vscode);
const goBack = () => press("Back (Alt+Left)");
const goToOpening = () => press("Back to the opening view");

/** Playwright's mouse has no side buttons. */
async function clickSideButton(button) {
  const { x, y } = await inPanel(".stage").boundingBox();
  const session = await vscode.page.context().newCDPSession(vscode.page);
  for (const type of ["mousePressed", "mouseReleased"]) {
    await session.send("Input.dispatchMouseEvent", { type, button, x: x + 9, y: y + 9, clickCount: 1 });
  }
}

let opening;
let atRelu;

scenario("the opening view undoes modules, a focus, the camera and the selection", async () => {
  await vscode.serverIsRunning();
  await vscode.openFile("deep.onnx");
  opening = await topOf(part("card", "x0"));
  await search("/layers.7/Relu");
  await inPanel(".sidebar .link", "b7").waitFor();
  await press("Zoom in");
  atRelu = await topOf(part("selected", RELU));
  await press("Downstream");
  await inPanel(".focus", "Downstream of b7").waitFor();
  await goToOpening();
  await inPanel(".focus").waitFor({ state: "hidden" });
  assertNear(await topOf(part("card", "x0")), opening);
  assert.equal(await inPanel(".part.selected").count(), 0);
  assert.equal(await part("closed", "layers.7").count(), 1);
});

scenario("the toolbar, the keys and the mouse go back and forward", async () => {
  await goBack();
  await inPanel(".focus", "Downstream of b7").waitFor();
  await inPanel(".stage").press("Alt+ArrowLeft");
  assertNear(await topOf(part("selected", RELU)), atRelu);
  await clickSideButton("back");
  await part("closed", "layers.7").waitFor();
  assertNear(await topOf(part("card", "x0")), opening);
  assert.ok(await vscode.webview.getByRole("button", { name: "Back (Alt+Left)" }).isDisabled());
  await clickSideButton("forward");
  assertNear(await topOf(part("selected", RELU)), atRelu);
  await inPanel(".stage").press("Alt+ArrowRight");
  await inPanel(".focus", "Downstream of b7").waitFor();
});

scenario("a search outside a cut keeps its start", async () => {
  await search("/layers.2/Relu");
  await inPanel(".status", "outside this view").waitFor();
  await inPanel(".focus", "Downstream of b7").waitFor();
  await inPanel(".sidebar button", "Add as a start").waitFor();
  await press("Show it in the whole graph");
  assert.ok(await isInSight(part("selected", "Relu '/layers.2/Relu'")));
});

scenario("the way back outlasts a hidden tab and a change of the model", async () => {
  await search("/layers.7/Relu");
  const place = await topOf(part("selected", RELU));
  await search("layers.41 matmul");
  await part("selected", CULPRIT).waitFor();
  await vscode.tab("deep.onnx").dblclick();
  await vscode.openFile("classify.py");
  execFileSync(PYTHON, ["-c", PREPEND_NODE, path.join(vscode.folder, "deep.onnx")]);
  await vscode.tab("deep.onnx").click();
  await part("card", "raw").waitFor();
  await goBack();
  assertNear(await topOf(part("selected", RELU)), place);
});

scenario("the minimap shows the fault and the selection, and moves the camera", async () => {
  await inPanel(".minimap .selected-dot").waitFor({ state: "attached" });
  await vscode.becomes(() => inPanel(".minimap .fault-dot").count(), 1);
  const [fault, map] = [
    await inPanel(".minimap .fault-dot").boundingBox(),
    await inPanel(".minimap").boundingBox(),
  ];
  const { mouse } = vscode.page;
  await mouse.move(map.x + map.width / 2, fault.y + fault.height / 2);
  await mouse.down();
  assert.ok(await isInSight(part("faulty", "layers.41")));
  await mouse.move(map.x + map.width / 2, map.y - 20, { steps: 4 });
  await mouse.up();
  assert.ok(await isInSight(part("card", "raw")));
  await goBack();
  await vscode.becomes(() => isInSight(part("selected", RELU)), true);
  await press("Fit");
  await inPanel(".minimap").waitFor({ state: "hidden" });
  await goBack();
  await inPanel(".minimap").waitFor();
});

scenario("an edge's hover has its tensor and shape", async () => {
  const { x, y, width, height } = await part("edge", "a7").locator(".grip").boundingBox();
  await vscode.page.mouse.move(x + width / 2, y + height / 2, { steps: 2 });
  await inPanel(".hover", /a7\s+float32\[batch, 2\]/).waitFor();
});

scenario("the opening view leaves a body, and going back enters it", async () => {
  await vscode.openFile("branchy.onnx");
  await inPanel("text[data-entrance]", "else_branch").click();
  await part("card", "Sinh 'b'").click();
  await goToOpening();
  await part("card", "If 'y'").waitFor();
  assert.ok(await inPanel(".minimap").isHidden());
  await goBack();
  await part("selected", "Sinh 'b'").waitFor();
});

scenario("an error at the screen's edge is brought into sight", async () => {
  await vscode.closeAllEditors();
  await vscode.opening(() => vscode.openFile("segmenter.onnx"));
  assert.ok(await isInSight(part("faulty", "Conv '/decoder/Conv'")));
});

scenario("colours keep the whole graph in sight", async () => {
  await press("Fit");
  await press("Colour by");
  await inPanel(".popup .item", "Parameters").click();
  await inPanel(".legend", "Parameters").waitFor();
  assert.ok(await isInSight(part("card", "image")));
  assert.ok(await isInSight(part("card", "lesions")));
});

scenario("after a click in Problems, the graph opens on the culprit", async () => {
  await vscode.closeAllEditors();
  await vscode.command("View: Toggle Problems");
  await vscode.page.locator(".viewpane-filter input:visible").fill("layers.41");
  await vscode.openProblem("layers.41");
  await vscode.tab("deep.onnx.onnxtxt").waitFor();
  await vscode.closePanel();
  await vscode.opening(() => vscode.command("ONNX: Preview Graph"));
  assert.ok(await isInSight(part("selected", CULPRIT)));
  await inPanel(".sidebar .fault", "2 is not 4").waitFor();
});

scenario("a renamed binary model keeps its graph, its place and its text view", async () => {
  await vscode.renameFile("deep.onnx", "très deep.onnx");
  await inPanel(".crumb", "très deep.onnx").waitFor();
  await part("selected", CULPRIT).waitFor();
  await vscode.tab("très deep.onnx.onnxtxt").waitFor();
  await vscode.becomes(() => vscode.tab().count(), 2);
});

scenario("a text model's graph opens on the cursor", async () => {
  await vscode.closeAllEditors();
  await vscode.openFile("urgency.onnxtxt");
  await vscode.click("Sigmoid");
  await vscode.opening(() => vscode.command("ONNX: Preview Graph"));
  assert.ok(await isInSight(part("selected", "Sigmoid 'score'")));
});

scenario("renaming a text model or its folder keeps its graph a graph", async () => {
  await vscode.renameFile("urgency.onnxtxt", "triage.onnxtxt");
  await inPanel(".crumb", "triage.onnxtxt").waitFor();
  await vscode.becomes(() => vscode.tab().count(), 2);
  await vscode.renameFile("models", "nets");
  await vscode.page
    .locator(".editor-group-container")
    .last()
    .locator(".breadcrumbs-control", { hasText: "nets" })
    .waitFor();
  await part("selected", "Sigmoid 'score'").waitFor();
  await vscode.becomes(() => vscode.tab("triage.onnxtxt").count(), 2);
  assert.equal(await vscode.page.locator(".editor-instance .monaco-editor:visible").count(), 1);
});

scenario("none of this has logged an error", () => assert.deepEqual(errors, []));
