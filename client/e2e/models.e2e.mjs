import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { copyFileSync, readdirSync, readFileSync, rmSync } from "node:fs";
import path from "node:path";
import { after, before } from "node:test";
import { launch, PYTHON, ROOT } from "./vscode.mjs";
import { scenariosIn } from "./workbench.mjs";

const ORIGINAL = path.join(ROOT, "examples/models/classifier.onnx");

let vscode;
before(async () => (vscode = await launch({ viewport: { width: 1500, height: 1100 } })));
after(() => vscode?.close());
const scenario = scenariosIn(() => vscode);
const ERROR = /cannot convolve.*shape-mismatch/;
const model = (name) => path.join(vscode.folder, "models", name);

/** It does not type, since a tab that has just closed may take the focus at any moment. */
async function filterProblems(filter) {
  await vscode.page.locator(".panel .viewpane-filter input").evaluate((input, text) => {
    input.value = text;
    input.dispatchEvent(new Event("input"));
  }, filter);
}

async function showProblems(filter) {
  await vscode.command("Problems: Focus on Problems View");
  await filterProblems(filter);
}

scenario("a problem leads to the line of the culprit", async () => {
  await vscode.serverIsRunning();
  await showProblems("cannot convolve");
  await vscode.openProblem(ERROR, "dblclick");
  await vscode.becomes(() => vscode.problem(ERROR).count(), 1, "The error is not listed once");
  await vscode.line("/decoder/Conv").waitFor();
  const view = execFileSync(PYTHON, ["-m", "lsp_server", "show", model("segmenter.onnx")], {
    encoding: "utf8",
  });
  const culprit = view.split("\n").findIndex((text) => text.includes("/decoder/Conv")) + 1;
  await vscode.page.locator(".statusbar-item", { hasText: `Ln ${culprit},` }).waitFor();
  await vscode.line("float32[batch, 16, height, width]").waitFor();
});

scenario("the model is badged in the Explorer", async () => {
  await vscode.page.locator(".explorer-folders-view .monaco-list-row", { hasText: "models" }).first().click();
  await vscode.page.locator('.explorer-folders-view [aria-label*="1 problem in this model"]').waitFor();
});

scenario("the error of a binary model outlives its tab", async () => {
  const file = (label) => vscode.page.locator(`.markers-panel [aria-level="1"][aria-label*="${label}"]`);
  const error = vscode.problem(ERROR);
  const tab = vscode.tab("segmenter.onnx");
  const errorStays = async () => {
    await tab.waitFor({ state: "detached" });
    // The server reports in order, so by the time it reports a new model it has dealt with the tab.
    await filterProblems("later.onnx");
    copyFileSync(ORIGINAL, model("later.onnx"));
    await file("later.onnx").waitFor();
    rmSync(model("later.onnx"));
    await file("later.onnx").waitFor({ state: "detached" });
    await filterProblems("cannot convolve");
    await error.waitFor();
    await file("1 problems in file segmenter.onnx").waitFor();
    await vscode.page.locator('.explorer-folders-view [aria-label*="1 problem in this model"]').waitFor();
  };
  await tab.click({ button: "middle" });
  await errorStays();

  // A single click opens a preview tab, which the next one replaces.
  await vscode.openProblem(ERROR);
  await vscode.line("/decoder/Conv").waitFor();
  await filterProblems("unused-initializer");
  await vscode.openProblem("unused-initializer");
  await errorStays();
  await vscode.screenshot("an-error-without-its-tab");

  await vscode.openProblem(ERROR, "dblclick");
  await tab.locator(".monaco-icon-label:not(.italic)").waitFor();
  await vscode.editor.and(vscode.page.locator(".focused")).waitFor();
  await vscode.line(/decoder\/Concat.*float32/).waitFor();
});

scenario("hover on a weight shows its statistics and values", async () => {
  // A lens that arrives above the visible lines scrolls the editor, and any scrolling ends a hover.
  await vscode.page.keyboard.press("Control+Home");
  await vscode.editor.getByText("Preview graph").waitFor();
  const hover = await vscode.hover('"decoder.weight" =', "mean");
  assert.match(hover, /float32\[1, 8, 3, 3\]/);
  assert.match(hover, /\[ ?-?0\.\d{4},/);
});

scenario("the text view survives a reload and follows a re-export", async () => {
  await vscode.reload();
  await vscode.line("/decoder/Conv").waitFor();
  copyFileSync(ORIGINAL, model("segmenter.onnx"));
  await vscode.line("stem.num_batches_tracked").waitFor();
  const isUnderlined = async () => {
    const [, y] = await vscode.pointOf("stem.num_batches_tracked");
    return vscode.editor
      .locator(".squiggly-warning")
      .evaluateAll((all, y) => all.some((each) => Math.abs(each.getBoundingClientRect().y - y) < 19), y);
  };
  await vscode.becomes(isUnderlined, true, "The warning is not on its line");
});

scenario("a quick fix removes an unused initializer from a binary model", async () => {
  await showProblems("classifier.onnx.onnxtxt");
  await vscode.problem("segmenter").waitFor({ state: "detached" });
  await vscode.openProblem("unused-initializer", "dblclick");
  await vscode.page.locator(".tab.active", { hasText: "classifier.onnx" }).waitFor();
  await vscode.editor.locator(".codelens-decoration a", { hasText: "Remove" }).waitFor();
  await vscode.screenshot("a-fix-as-a-lens");
  await vscode.click('"stem.num_batches_tracked" =');
  await vscode.page.keyboard.press("Control+Period");
  await vscode.pick("Remove");
  await vscode.page.locator(".monaco-diff-editor .line-delete").first().waitFor();
  await vscode.screenshot("reviewing-an-edit");
  assert.deepEqual(readFileSync(model("classifier.onnx")), readFileSync(ORIGINAL));
  await vscode.acceptReview("Replace");
  await vscode.notification("Saved classifier.onnx").waitFor();
  await vscode.problem("unused-initializer").waitFor({ state: "detached" });

  const backup = readdirSync(model("")).find((name) => /^classifier.*bak/.test(name));
  assert.deepEqual(readFileSync(model(backup)), readFileSync(ORIGINAL));
  const script = "import sys, onnxruntime; onnxruntime.InferenceSession(sys.argv[1])";
  execFileSync(PYTHON, ["-c", script, model("classifier.onnx")]);
  assert.ok(!readFileSync(model("classifier.onnx")).includes("num_batches_tracked"));
});

scenario("two models are compared", async () => {
  await vscode.command("ONNX: Compare Models");
  await vscode.opening(() => vscode.pick("segmenter.onnx"));
  await vscode.webview.locator(".legend", { hasText: "removed" }).waitFor();
  await vscode.opening(() => vscode.command("ONNX: Open Comparison Report"));
  await vscode.webview.getByRole("cell", { name: "stem.num_batches_tracked" }).first().waitFor();
});

scenario("a text model is checked as it is typed", async () => {
  await vscode.openFile("urgency.onnxtxt");
  await vscode.editor.locator(".squiggly-error").waitFor();
  await vscode.click("{0.0, 0.9");
  await vscode.page.keyboard.press("Home");
  await vscode.page.keyboard.press("Shift+End");
  await vscode.page.keyboard.insertText("float[5, 1] harm = {0.0, 0.9, 0.4, 0.6, 0.3}");
  await vscode.editor.locator(".squiggly-error").waitFor({ state: "detached" });
  await vscode.line("float32[batch, 1]").first().waitFor();
  await vscode.hover("Sigmoid", "opset");
});

scenario("a model is converted to text", async () => {
  await vscode.explorerMenu("classifier.onnx", "Convert to Text");
  await vscode.saveAsSuggested();
  await vscode.page.locator(".tab.active", { hasText: "classifier.onnxtxt" }).waitFor();
  assert.match(readFileSync(model("classifier.onnxtxt"), "utf8"), /Softmax/);
});
