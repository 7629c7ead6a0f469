import assert from "node:assert/strict";
import { cpSync, mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import path from "node:path";
import { after, before } from "node:test";
import { launch, ROOT } from "./vscode.mjs";
import { scenariosIn } from "./workbench.mjs";

const FILES = {
  "app.ts": "export const greeting: string = 'hello';\n",
  "app/src/main/java/Main.kt": `fun load(): OrtSession {
    val bytes = resources.openRawResource(R.raw.leaf_masks).readBytes()
    return env.createSession(bytes)
}
`,
  "main.go": 'package main\n\nvar model = "net.onnx"\n',
  "leaves/config.pbtxt": `name: "leaves"
backend: "onnxruntime"
max_batch_size: 8
input [
  {
    name: "pixel_values"
    data_type: TYPE_UINT8
    dims: [ -1, 3, 224, 224 ]
  }
]
`,
  "main.cpp": `#include <onnxruntime_cxx_api.h>

int main() {
  Ort::Env env;
  Ort::Session classifier(env, "leaves/1/model.onnx", Ort::SessionOptions{});
  Ort::Session segmenter(env, "segmenter.onnx", Ort::SessionOptions{});
  const char* inputs[] = {"pixel_values"};
}
`,
};

function prepare(folder) {
  readdirSync(folder).forEach((name) => rmSync(path.join(folder, name), { recursive: true }));
  for (const [name, content] of Object.entries(FILES)) {
    mkdirSync(path.dirname(path.join(folder, name)), { recursive: true });
    writeFileSync(path.join(folder, name), content);
  }
}

const addModel = (name, target) =>
  cpSync(path.join(ROOT, "examples/models", name), path.join(vscode.folder, target));

let vscode;
before(async () => (vscode = await launch({ prepare })));
after(() => vscode?.close());
const scenario = scenariosIn(() => vscode);

scenario("files with no sign of ONNX start nothing", async () => {
  for (const name of ["app.ts", "main.cpp", "main.go", "app/src/main/java/Main.kt"]) {
    await vscode.openFile(name);
  }
  // The extension runs this command, so it is active once the log shows.
  await vscode.command("ONNX: Show Log");
  await vscode.page.locator(".output-view").waitFor();
  assert.equal(await vscode.page.locator(".statusbar-item", { hasText: "ONNX" }).count(), 0);
  assert.equal(await vscode.notification("ONNX").count(), 0);
  await vscode.closePanel();
});

scenario("a Triton config starts the server, and is checked once its model arrives", async () => {
  await vscode.openFile("leaves/config.pbtxt");
  await vscode.serverIsRunning();
  addModel("classifier.onnx", "leaves/1/model.onnx");
  await vscode.editor.locator(".squiggly-error").first().waitFor();
  await vscode.editor.getByText("Preview Graph").waitFor();
  assert.match(await vscode.hover("TYPE_UINT8", "TYPE_FP32"), /wrong-input-dtype/);
});

scenario("hover on a backend describes the served model", async () => {
  assert.match(await vscode.hover("onnxruntime", "Checked"), /pixel_values/);
});

scenario("a Triton config is written from its model", async () => {
  await vscode.quickFix("leaves", "Write input and output");
  await vscode.line("output [").waitFor();
  await vscode.editor.locator(".squiggly-error").first().waitFor({ state: "detached" });
});

scenario("strings in C++ lead to models and tensors", async () => {
  addModel("segmenter.onnx", "segmenter.onnx");
  await vscode.openFile("main.cpp");
  await vscode.editor.locator(".squiggly-warning").first().waitFor();
  await vscode.editor.getByText("Preview Graph").first().waitFor();
  assert.match(await vscode.hover("pixel_values", "float32"), /224, 224/);
});

scenario("an Android resource leads to its model, whose warning a comment silences", async () => {
  addModel("segmenter.onnx", "app/src/main/res/raw/leaf_masks.onnx");
  await vscode.openFile("app/src/main/java/Main.kt");
  await vscode.line("openRawResource").waitFor();
  await vscode.editor.locator(".squiggly-warning").first().waitFor();
  await vscode.editor.getByText("Preview Graph").first().waitFor();
  await vscode.quickFix("leaf_masks", "Ignore model-has-errors");
  await vscode.editor.locator(".squiggly-warning").first().waitFor({ state: "detached" });
});
