import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import path from "node:path";
import { after, before } from "node:test";
import { launch, saveModel } from "./vscode.mjs";
import { scenariosIn } from "./workbench.mjs";

const MODEL = `<ir_version: 10, opset_import: ["" : 18]>
ranker (float[1, 3] features) => (float[1, 1] score) <float[3, 1] w = {1, 2, 3}>
{
  same = Identity (features)
  hidden = MatMul (same, w)  # the only layer
  score = Relu (hidden)
}
`;
const caller = (model) => `import numpy as np
import onnxruntime as ort

session = ort.InferenceSession(${model})
[best] = session.run(["score"], {"features": np.zeros((1, 3), np.float32)})
`;

function prepare(folder) {
  saveModel(folder, "ranker.onnx", MODEL);
  saveModel(folder, "spare.onnx", MODEL);
  writeFileSync(path.join(folder, "draft.onnxtxt"), MODEL);
  writeFileSync(path.join(folder, "rank.py"), caller('"ranker.onnx"'));
  writeFileSync(path.join(folder, "either.py"), caller('"ranker.onnx" if input() else "spare.onnx"'));
  writeFileSync(path.join(folder, "trial.py"), caller('"draft.onnxtxt"'));
  writeFileSync(path.join(folder, "plain.js"), "const apples = 1;\nconsole.log(apples);\n");
}

let vscode;
before(async () => {
  vscode = await launch({ prepare });
});
after(() => vscode?.close());
const scenario = scenariosIn(() => vscode);
const card = (label) => vscode.webview.locator(".part.card", { hasText: label }).first();
const sidebar = (name) => vscode.webview.locator(".sidebar").getByRole("button", { name });
const inserted = () => vscode.page.locator(".monaco-diff-editor .char-insert");

async function answer(title, text) {
  await vscode.page.locator(".quick-input-title", { hasText: title }).waitFor();
  const input = vscode.page.locator(".quick-input-box input");
  await input.fill(text);
  await input.press("Enter");
}

async function renameAt(text, name) {
  await vscode.click(text);
  await vscode.page.keyboard.press("F2");
  await vscode.page.locator(".rename-input:visible").fill(name);
  await vscode.page.keyboard.press("Enter");
}

scenario("an input is renamed in the graph, and its caller follows", async () => {
  await vscode.serverIsRunning();
  await vscode.openFile("ranker.onnx");
  await card("features").click();
  await sidebar("Set shape…").waitFor();
  await vscode.screenshot("edits-in-the-sidebar");
  await sidebar("Rename…").click();
  await answer("Rename 'features'", "signals");
  await vscode.row("either.py:5").waitFor();
  await vscode.page.locator(".multiDiffEntry", { hasText: "rank.py" }).getByText("signals").waitFor();
  await vscode.screenshot("reviewing-a-rename");
  assert.doesNotMatch(vscode.read("ranker.onnx") + vscode.read("rank.py"), /signals/);
  await vscode.acceptReview("Replace");
  await vscode.notification("Changed rank.py. Left alone: either.py:5").waitFor();
  await card("signals").waitFor();
  assert.equal(vscode.read("rank.py"), caller('"ranker.onnx"').replace("features", "signals"));
  assert.match(vscode.read("either.py"), /"features"/);
});

scenario("a shape that cannot work is refused with its reason", async () => {
  await card("signals").click();
  await sidebar("Set shape…").click();
  await answer("Set the shape of 'signals'", "1, 4");
  // VS Code holds back toasts that follow one another as quickly as they do here.
  await vscode.command("Notifications: Show Notifications");
  await vscode.notification("MatMul").waitFor();
  await vscode.command("Notifications: Clear All Notifications");
});

scenario("F2 in a caller renames an output, unless it is declined", async () => {
  await vscode.openFile("rank.py");
  await renameAt("score", "declined");
  await vscode.row("Replace").waitFor();
  await vscode.page.keyboard.press("Escape");
  await vscode.row("Replace").waitFor({ state: "hidden" });
  await vscode.page.locator(".multiDiffEntry").first().waitFor({ state: "hidden" });
  await vscode.line("InferenceSession").waitFor();
  await renameAt("score", "relevance");
  await vscode.acceptReview("Replace");
  await vscode.notification("Changed rank.py").waitFor();
  await vscode.line('["relevance"]').waitFor();
  assert.match(vscode.read("ranker.onnx"), /relevance/);
  assert.match(vscode.read("rank.py"), /relevance/);
});

scenario("the text view renames and simplifies", async () => {
  await vscode.command("Notifications: Clear All Notifications");
  await vscode.explorerMenu("spare.onnx", "Open as Text");
  await vscode.click("hidden");
  await vscode.page.keyboard.press("F2");
  await answer("Rename 'hidden'", "logit");
  await vscode.acceptReview("Replace");
  await vscode.notification("Saved spare.onnx").waitFor();
  await vscode.click("logit");
  await vscode.page.keyboard.press("Control+Period");
  await vscode.pick("Simplify");
  await vscode.page.locator(".quick-input-title", { hasText: "From 3 nodes to 2" }).waitFor();
  await inserted().first().waitFor();
  await vscode.screenshot("reviewing-simplify");
  await vscode.acceptReview("Replace");
  await vscode.becomes(() => vscode.read("spare.onnx").includes("Identity"), false);
});

scenario("a text model with unsaved edits changes in place, with its caller", async () => {
  await vscode.openFile("draft.onnxtxt");
  await vscode.click("Relu");
  await vscode.page.keyboard.press("End");
  await vscode.page.keyboard.type("  # unsaved");
  await renameAt("features", "signals");
  await vscode.acceptReview("Apply");
  await vscode.notification("Changed draft.onnxtxt, trial.py").waitFor();
  await vscode.line(/Identity\s\(signals\)/).waitFor();
  await vscode.line("unsaved").waitFor();
  assert.equal(vscode.read("draft.onnxtxt"), MODEL);
  await vscode.openFile("trial.py");
  await vscode.line('"signals"').waitFor();
});

scenario("other names are still renamed by their own language", async () => {
  await vscode.openFile("plain.js");
  await vscode.click("apples");
  // The breadcrumbs name the symbol once VS Code's own JavaScript support has started.
  await vscode.page.locator(".breadcrumbs-control", { hasText: "apples" }).waitFor();
  await vscode.hover("apples", "const apples");
  await renameAt("apples", "pears");
  await vscode.line("log(pears)").waitFor();
});
