import assert from "node:assert/strict";
import { test } from "node:test";
import { CancellationError, window } from "vscode";
import { withProgress } from "../src/commands";
import { fileItem, pickModel } from "../src/models";

function watchProgress(context) {
  const shown = [];
  context.mock.timers.enable({ apis: ["setTimeout"] });
  window.withProgress = (_, run) => {
    const toast = { messages: [] };
    shown.push(toast);
    toast.ended = run(
      { report: ({ message }) => toast.messages.push(message) },
      { onCancellationRequested: (cancel) => (toast.cancel = cancel) },
    );
  };
  return shown;
}

test("short work shows no progress, which would linger over its result", async (context) => {
  const shown = watchProgress(context);
  assert.equal(await withProgress("Renaming", async () => "done"), "done");
  context.mock.timers.runAll();
  assert.deepEqual(shown, []);
});

test("long work shows its latest step, and can be cancelled", async (context) => {
  const shown = watchProgress(context);
  let work;
  const result = withProgress(
    "Running",
    (token, report) => new Promise((_, fail) => (work = { token, report, fail })),
  );
  work.report("loading");
  work.report("warming up");
  context.mock.timers.runAll();
  work.report("timing");
  const [{ messages, cancel, ended }] = shown;
  assert.deepEqual(messages, ["warming up", "timing"]);
  cancel();
  assert.ok(work.token.isCancellationRequested);
  work.fail(new Error("stopped"));
  await assert.rejects(result, CancellationError);
  await ended;
});

test("a file's name and folder are not drawn as icons", () => {
  const { label, description } = fileItem({ path: "/$(trash)/$(check).onnx" });
  assert.deepEqual([label, description], ["$\u200b(check).onnx", "$\u200b(trash)"]);
});

test("a list of models ends with a way to one that it lacks", async () => {
  const items = [{ label: "a.onnx", uri: "listed" }];
  window.showOpenDialog = async () => ["browsed"];
  for (const [at, expected] of [
    [0, "listed"],
    [1, "browsed"],
    [2, undefined],
  ]) {
    window.showQuickPick = async (offered) => offered[at];
    assert.equal(await pickModel("Choose", items), expected);
  }
  assert.equal(await pickModel("Choose", []), "browsed");
});
