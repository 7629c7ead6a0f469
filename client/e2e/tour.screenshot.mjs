// Follows the tour of examples/README.md, and takes the manual's pictures of it. Run `./dev package` first.
import path from "node:path";
import { after, before } from "node:test";
import { panelIn } from "./panel.mjs";
import { launch, ROOT } from "./vscode.mjs";
import { scenariosIn } from "./workbench.mjs";

let vscode;
before(async () => {
  const settings = { "breadcrumbs.enabled": false, "editor.stickyScroll.enabled": false };
  vscode = await launch({ settings, viewport: { width: 1280, height: 720 } });
});
after(() => vscode?.close());
const scenario = scenariosIn(() => vscode);
const { inPanel, press, search } = panelIn(() => vscode);
const line = (text) => vscode.editor.locator(".view-line", { hasText: text });

async function picture(name, crop) {
  const editor = await vscode.page.locator(".part.editor").boundingBox();
  await vscode.page.screenshot({ path: path.join(ROOT, "docs/images", name), clip: { ...editor, ...crop } });
}

async function showRanking(legend) {
  await inPanel(".legend", legend).waitFor();
  await inPanel('.stage[aria-busy="false"]').waitFor();
  await vscode.command("Notifications: Clear All Notifications");
}

scenario("tour: Python", async () => {
  await vscode.serverIsRunning();
  await vscode.openFile("classify.py");
  await vscode.command("View: Toggle Primary Side Bar Visibility");
  await vscode.editor.locator(".squiggly-error").first().waitFor();
  await vscode.hover("preprocess(photo)}", "takes float32");
  await picture("python-code.png", { y: 340, height: 300, width: 1230 });
  await vscode.click("preprocess(photo)}");
  await vscode.quickFix("Cast to float32");
  await line(".astype(").waitFor();
});

scenario("tour: TypeScript", async () => {
  await vscode.openFile("diagnose.ts");
  await vscode.click("mask, [tokens");
  await vscode.quickFix("Add the batch axis");
  await line(/mask,\s\[1,/).waitFor();
});

scenario("tour: Triton", async () => {
  await vscode.openFile("config.pbtxt");
  await vscode.click("[ 4 ]");
  await vscode.quickFix("Write input and output from the model");
  await line("attention_mask").waitFor();
});

scenario("tour: the graph", async () => {
  await vscode.openFile("models/symptoms.onnx");
  await inPanel(".part.closed", "4 × Transformer layer").dblclick();
  await inPanel('.part.closed[aria-label="layers.0"]').waitFor();
});

scenario("tour: drift", async () => {
  await vscode.command("ONNX: Find Drift");
  await vscode.pick("symptoms.int8.onnx");
  await vscode.pick("notes.npz");
  await showRanking("Added error");
  await inPanel(".ranking .link").first().click();
  await inPanel(".sidebar .card", "rank 1 of").waitFor();
  await inPanel('.stage[aria-busy="false"]').waitFor();
  await picture("drift.png");
});

scenario("tour: profile", async () => {
  await press("Back to the opening view");
  await vscode.command("ONNX: Profile");
  await vscode.pick("notes.npz");
  await showRanking("Time");
  await picture("profile.png");
});

scenario("tour: the viewer", async () => {
  await search("layers.2.mlp.down.weight");
  await press("View values");
  await vscode.page.locator(".tab.active", { hasText: "down.weight" }).waitFor();
  await inPanel(".bins").waitFor();
});

scenario("tour: the comparison", async () => {
  await vscode.openFile("symptoms.int8.onnx");
  await vscode.command("ONNX: Compare Models");
  await vscode.pick("symptoms.onnx");
  await press("Next in the list");
  await inPanel(".sidebar", "24.5%").waitFor();
});

scenario("tour: the text view", async () => {
  await vscode.openFile("classifier.onnx");
  await vscode.command("ONNX: Open as Text");
  await line("pixel_values").first().waitFor();
  await vscode.command("View: Close Editors in Other Groups");
  await vscode.page.keyboard.press("Control+End");
  await vscode.page.locator(".codelens-decoration", { hasText: "batch" }).waitFor();
  await vscode.hover('"head.weight", "head', "std");
  await picture("text-view.png");
});

scenario("tour: freeing the batch", async () => {
  await vscode.page.keyboard.press("Escape");
  await vscode.page.locator(".codelens-decoration a", { hasText: "batch" }).click();
  await vscode.page.locator(".quick-input-list .monaco-list-row", { hasText: "Replace" }).waitFor();
  await vscode.screenshot("tour-review");
  await vscode.pick("Replace");
  await vscode.notification("classifier.onnx.bak").waitFor();
});
