// Follows the tour of examples/README.md, and takes the manual's and the walkthrough's pictures of it. Run `./dev package` first.
import { execFileSync } from "node:child_process";
import path from "node:path";
import { after, before } from "node:test";
import { panelIn } from "./panel.mjs";
import { launch, PYTHON, ROOT } from "./vscode.mjs";
import { scenariosIn } from "./workbench.mjs";

const TO_PALETTE = `import sys
from PIL import Image
Image.open(sys.argv[1]).quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=1).save(sys.argv[1], optimize=True)`;
const GRAPH = { x: 48, y: 70, width: 1232, height: 610 };

let vscode;
before(async () => {
  const settings = { "breadcrumbs.enabled": false, "editor.stickyScroll.enabled": false };
  vscode = await launch({ settings, viewport: { width: 1280, height: 720 } });
});
after(() => vscode?.close());
const scenario = scenariosIn(() => vscode);
const { inPanel, part, press } = panelIn(() => vscode);
const lens = (text) => vscode.editor.locator(".codelens-decoration a", { hasText: text });

async function picture(name, clip, folder = "docs/images") {
  const file = path.join(ROOT, folder, name);
  await vscode.page.screenshot({ path: file, clip });
  execFileSync(PYTHON, ["-c", TO_PALETTE, file]);
}

/** The walkthrough's column is narrow, so it gets the middle of the stage. */
async function walkthroughPicture(name, height) {
  await vscode.page.mouse.move(0, 0);
  const stage = await inPanel('.stage[aria-busy="false"]').boundingBox();
  const width = 440;
  const [x, y] = [stage.x + (stage.width - width) / 2, stage.y + (stage.height - height) / 2];
  await picture(name, { x, y, width, height }, "client/media/walkthrough");
}

async function colouredBy(legend) {
  await inPanel(".legend", legend).waitFor();
  await inPanel('.stage[aria-busy="false"]').waitFor();
  await vscode.command("Notifications: Clear All Notifications");
}

scenario("tour: Python", async () => {
  await vscode.serverIsRunning();
  await vscode.openFile("classify.py");
  await vscode.command("View: Toggle Primary Side Bar Visibility");
  await vscode.editor.locator(".squiggly-error").first().waitFor();
  await vscode.line("float32[1, 5]").waitFor();
  await vscode.hover("preprocess(photo)}", "takes float32");
  await picture("python-code.png", { x: 48, y: 380, width: 1220, height: 210 });
  await vscode.quickFix("preprocess(photo)}", "Cast to float32");
  await vscode.line(".astype(").waitFor();
});

scenario("tour: TypeScript", async () => {
  await vscode.openFile("diagnose.ts");
  await vscode.quickFix("mask, [tokens", "Add the batch axis");
  await vscode.line("mask, [1,").waitFor();
});

scenario("tour: Triton", async () => {
  await vscode.openFile("config.pbtxt");
  await vscode.quickFix("[ 4 ]", "Write input and output");
  await vscode.line("attention_mask").waitFor();
});

scenario("tour: the broken model", async () => {
  await vscode.openFile("segment.py");
  await vscode.opening(() => lens("Preview Graph").click());
  await inPanel(".sidebar", "cannot convolve").waitFor();
});

scenario("tour: the transformer", async () => {
  await vscode.openFile("symptoms.onnx");
  const layers = inPanel(".part.closed", "4 × Transformer layer");
  await layers.waitFor();
  await walkthroughPicture("graph.png", 500);
  await layers.dblclick();
  await part("closed", "layers.0").waitFor();
  await press("Back to the opening view");
});

scenario("tour: profile", async () => {
  await vscode.command("ONNX: Profile");
  await vscode.pick("notes.npz");
  await colouredBy("Time");
  await press("Back to the opening view");
  await inPanel('.stage[aria-busy="false"]').waitFor();
  await picture("profile.png", GRAPH);
});

scenario("tour: drift", async () => {
  await vscode.command("ONNX: Find Drift");
  await vscode.pick("symptoms.int8.onnx");
  await vscode.pick("notes.npz");
  await colouredBy("Added error");
  await inPanel(".ranking .link").first().click();
  await inPanel(".sidebar .card", "rank 1 of").waitFor();
  await inPanel('.stage[aria-busy="false"]').waitFor();
  await picture("drift.png", GRAPH);
  await walkthroughPicture("drift.png", 400);
});

scenario("tour: the viewer", async () => {
  await part("selected", "MatMul '/layers.2/mlp/down/MatMul'").getByText("[256, 64]").click();
  await inPanel(".sidebar .card", "Initializer").waitFor();
  await vscode.opening(() => press("View values"));
  await inPanel("[role=gridcell]", /^20\./).waitFor();
});

scenario("tour: the comparison", async () => {
  await vscode.openFile("symptoms.int8.onnx");
  await vscode.command("ONNX: Compare Models");
  await vscode.opening(() => vscode.pick("symptoms.onnx"));
  await press("Next in the list");
  await inPanel(".part.selected", "error 24.5%").waitFor();
});

scenario("tour: the text view", async () => {
  await vscode.openFile("classifier.onnx");
  await vscode.command("ONNX: Open as Text");
  await vscode.click("producer_name");
  await vscode.page.keyboard.press("Control+End");
  await lens("Free batch").waitFor();
  await vscode.line("float32[1, 32]").waitFor();
  await picture("text-view.png", { x: 48, y: 310, width: 1220, height: 378 });
});

scenario("tour: freeing the batch", async () => {
  await lens("Free batch").click();
  await vscode.page.locator(".monaco-diff-editor .line-insert").first().waitFor();
  await vscode.screenshot("tour-review");
  await vscode.acceptReview("Replace");
  await vscode.notification("Saved classifier.onnx").waitFor();
});

scenario("tour: renaming an output", async () => {
  await vscode.openFile("classify.py");
  await vscode.click("probabilities");
  await vscode.page.keyboard.press("F2");
  await vscode.page.locator(".rename-input:visible").fill("scores");
  await vscode.page.keyboard.press("Enter");
  await vscode.page.locator(".multiDiffEntry", { hasText: "classify.py" }).waitFor();
  await vscode.screenshot("tour-rename");
  await vscode.acceptReview("Replace");
  await vscode.line('["scores"]').waitFor();
});
