import assert from "node:assert/strict";
import { test } from "node:test";
import manifest from "../package.json";
import { hasSignOfOnnx, isPresumedRelevant, LANGUAGES } from "../src/languages";

const source = (path, languageId, text) => ({ uri: { path }, languageId, getText: () => text });

test("a language activates the extension only if its text can be a sign of ONNX", () => {
  const expected = LANGUAGES.filter(({ sign_of_onnx }) => sign_of_onnx).flatMap(
    ({ editor_ids = [], file_names = [], cell_ids = [] }) => [
      ...editor_ids.map((id) => `onLanguage:${id}`),
      ...file_names.map((name) => `workspaceContains:**/${name}`),
      ...cell_ids.map(() => "onNotebook:jupyter-notebook"),
    ],
  );
  const declared = manifest.activationEvents.filter((event) => !event.includes("onnx"));
  assert.deepEqual(new Set(declared), new Set(expected));
});

test("files that have nothing to do with ONNX do not call for the server", () => {
  for (const each of [
    source("/app/main.ts", "typescript", 'import { sort } from "./sort";'),
    source("/app/old.js", "javascript", 'import onnx from "onnxjs";'),
    source("/models/bert/config.pbtxt", "plaintext", 'backend: "tensorrt"'),
    source("/models/bert/config.pbtxt", "python", 'backend: "python"'),
    source("/graphs/face.pbtxt", "plaintext", 'model_path: "face.onnx"'),
    source("/src/main.cpp", "cpp", "// import onnx"),
    source("/README.md", "markdown", "import onnxruntime"),
  ]) {
    assert.ok(!hasSignOfOnnx(each) && !isPresumedRelevant(each), each.uri.path);
  }
});

test("a sign of ONNX counts whatever the editor calls the file", () => {
  for (const each of [
    source("/app/main.ts", "typescript", 'import * as ort from "onnxruntime-web";'),
    source("/app/App.VUE", "plaintext", "await ort.InferenceSession.create(url)"),
    source("/models/bert/config.pbtxt", "prototext", 'platform: "onnxruntime_onnx"'),
    source("Untitled-1", "python", "import onnxruntime"),
  ]) {
    assert.ok(hasSignOfOnnx(each), each.uri.path);
  }
});
