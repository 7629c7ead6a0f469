import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { after, test } from "node:test";
import { launch, PYTHON } from "./vscode.mjs";

const scratch = mkdtempSync(path.join(tmpdir(), "onnx-lsp-path-"));
after(() => rmSync(scratch, { recursive: true }));

function writeScript(file, body) {
  mkdirSync(path.dirname(file), { recursive: true });
  writeFileSync(file, `#!/bin/sh\n${body}\n`, { mode: 0o755 });
}

test("the first run says what is missing, then builds a private environment in one click", async (context) => {
  // The only folder on PATH starts out empty, and so does the shell's, which VS Code would otherwise ask.
  const env = { PATH: scratch, VSCODE_CLI: "1" };
  const vscode = await launch({ settings: { "onnx-lsp.interpreter": "" }, env });
  context.after(() => vscode.close());
  const press = (text, button) =>
    vscode.notification(text).getByRole("button", { name: button, exact: true }).click();

  await vscode.notification("Set up the ONNX language server?").waitFor();
  await vscode.screenshot("first-run");
  await press("Set up the ONNX language server?", "Set Up");
  await vscode.notification("no Python was found").waitFor();

  const python = path.join(scratch, "python3");
  writeScript(python, "echo Python 3.9.2");
  await press("no Python was found", "Try Again");
  await vscode.notification("is Python 3.9.2").waitFor();
  await vscode.screenshot("first-run-old-python");

  rmSync(python);
  const base = execFileSync(PYTHON, ["-c", "import sys; print(sys._base_executable)"], { encoding: "utf8" });
  symlinkSync(base.trim(), python);
  await press("is Python 3.9.2", "Try Again");
  await vscode.notification("Setting up the ONNX language server").waitFor();
  await vscode.serverIsRunning(600_000);
  const storage = path.join(vscode.home, "data/User/globalStorage/onnx-lsp.onnx-lsp");
  assert.equal(readdirSync(storage).length, 1);

  await vscode.command("View: Toggle Problems");
  await vscode.problem("wrong-input-dtype").locator("a", { hasText: "wrong-input-dtype" }).click();
  await vscode.webview.locator("h1").first().waitFor();
  await vscode.screenshot("rule-page");

  await vscode.command("ONNX: Restart Language Server");
  await vscode.command("Welcome: Open Walkthrough");
  await vscode.pick("Get Started with ONNX");
  await vscode.page.getByText("Check code and models").first().waitFor();
  await vscode.serverIsRunning();
  await vscode.problem("wrong-input-dtype").waitFor();
  await vscode.screenshot("walkthrough");
});

test("Restricted Mode works, and runs nothing that the workspace names", async (context) => {
  const trace = path.join(scratch, "ran");
  const prepare = (folder) => {
    writeScript(path.join(folder, "python"), `touch '${trace}'`);
    mkdirSync(path.join(folder, ".vscode"));
    writeFileSync(path.join(folder, ".vscode/settings.json"), '{"onnx-lsp.interpreter": "./python"}');
    writeFileSync(path.join(folder, "lsp_server.py"), `open(${JSON.stringify(trace)}, "w")`);
  };
  const vscode = await launch({ prepare, isTrusted: false });
  context.after(() => vscode.close());
  await vscode.page.locator(".statusbar-item", { hasText: "Restricted Mode" }).waitFor();
  await vscode.openFile("classify.py");
  await vscode.editor.locator(".squiggly-error").first().waitFor();
  await vscode.screenshot("restricted-mode");
  assert.ok(!existsSync(trace));
});
