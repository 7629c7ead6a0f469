import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import path from "node:path";
import { after, test } from "node:test";
import { launch, PYTHON, ROOT } from "./vscode.mjs";
import { Workbench } from "./workbench.mjs";

const scratch = mkdtempSync(path.join(tmpdir(), "onnx-lsp-path-"));
after(() => rmSync(scratch, { recursive: true }));

function write(file, content) {
  mkdirSync(path.dirname(file), { recursive: true });
  writeFileSync(file, content, { mode: 0o755 });
}

const writeScript = (file, body) => write(file, `#!/bin/sh\n${body}\n`);

/** Launches VS Code for one test, and keeps a screenshot of how that ended. */
async function launchFor(context, options) {
  const vscode = await launch(options);
  context.after(() => vscode.screenshot(context.name).finally(vscode.close));
  return vscode;
}

async function press(vscode, text, button) {
  // The last try's progress lingers below the message, which moves when that goes.
  await vscode.notification("Setting up the ONNX language server").waitFor({ state: "hidden" });
  // VS Code drops a fourth toast within 800 ms, and nothing shows when that time is over.
  await vscode.page.waitForTimeout(800);
  await vscode.notification(text).getByRole("button", { name: button, exact: true }).click();
}

/** A user with no Python, whose home is the only folder on PATH. VSCODE_CLI keeps the shell from adding any. */
function newUser(name) {
  const home = path.join(scratch, name);
  mkdirSync(home);
  const unset = ["PYENV_ROOT", "UV_PYTHON_INSTALL_DIR", "XDG_DATA_HOME", "XDG_CONFIG_HOME", "PYTHONPATH"];
  return {
    ...Object.fromEntries(unset.map((key) => [key, undefined])),
    HOME: home,
    PATH: home,
    VSCODE_CLI: "1",
  };
}

async function closedPort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

test("the first run says what is missing, then builds one private environment", async (context) => {
  const env = newUser("first");
  const inHome = (name) => path.join(env.HOME, name);
  const vscode = await launchFor(context, { settings: { "onnx-lsp.interpreter": "" }, env });

  await vscode.notification("Set up the ONNX language server?").waitFor();
  await vscode.screenshot("first-run");
  await press(vscode, "Set up the ONNX language server?", "Set Up");
  await vscode.notification("no Python was found").waitFor();

  writeScript(inHome("python3"), "echo Python 3.9.2");
  await press(vscode, "no Python was found", "Try Again");
  await vscode.notification("is Python 3.9.2").waitFor();
  await vscode.screenshot("first-run-old-python");

  const withoutVenv = '[ "$1" = --version ] && echo Python 3.12.0 || { echo No module named venv; exit 1; }';
  writeScript(inHome(".local/share/uv/python/cpython-3.12.0/bin/python3"), withoutVenv);
  await press(vscode, "is Python 3.9.2", "Try Again");
  await vscode.notification("cannot create virtual environments").waitFor();
  await vscode.screenshot("first-run-no-venv");

  // This Python works, but waits with building for as long as the gate is there.
  const [builds, gate, pipSettings] = ["builds", "gate", ".config/pip/pip.conf"].map(inHome);
  const wait = `echo >> '${builds}'; while [ -e '${gate}' ]; do /bin/sleep 0.1; done`;
  writeScript(
    inHome(".pyenv/versions/3.11/bin/python"),
    `[ "$3" = venv ] && { ${wait}; }; exec '${PYTHON}' "$@"`,
  );
  const index = `127.0.0.1:${await closedPort()}`;
  write(pipSettings, `[install]\nindex-url = http://${index}/`);
  await press(vscode, "cannot create virtual environments", "Try Again");
  const failure = vscode.notification(`The package index at ${index} is down`);
  await failure.waitFor();
  await vscode.screenshot("first-run-index-down");

  write(pipSettings, `[install]\ntarget = ${inHome("target")}`);
  write(builds, "");
  write(gate, "");
  await vscode.status("cloud-download").click();
  await vscode.notification("creating its environment").waitFor();
  await failure.waitFor({ state: "hidden" });
  await vscode.command("ONNX: Set Up Language Server");

  const second = new Workbench(await vscode.page.context().browser().newPage(), vscode.screenshots);
  second.page.setDefaultTimeout(600_000);
  await second.page.goto(vscode.page.url());
  await press(second, "Set up the ONNX language server?", "Set Up");
  await second.notification("waiting for another window").waitFor();
  await second.screenshot("first-run-second-window");
  assert.equal(await vscode.notification("Setting up the ONNX language server").count(), 1);
  rmSync(gate);
  await vscode.notification("in a private environment made from").waitFor({ timeout: 600_000 });
  await vscode.screenshot("first-run-done");
  await Promise.all([vscode.serverIsRunning(), second.serverIsRunning()]);
  await second.page.close();

  assert.equal(readFileSync(builds, "utf8"), "\n");
  assert.ok(!existsSync(inHome("target")));
  const storage = path.join(vscode.home, "data/User/globalStorage/onnx-lsp.onnx-lsp");
  const [built, ...others] = readdirSync(storage);
  assert.deepEqual(others, []);
  const frozen = execFileSync(path.join(storage, built, "bin/python"), ["-I", "-m", "pip", "freeze"]);
  const pinsIn = (text) =>
    String(text)
      .toLowerCase()
      .replaceAll("_", "-")
      .match(/^\S+==\S+/gm)
      .sort();
  assert.deepEqual(pinsIn(frozen), pinsIn(readFileSync(path.join(ROOT, "constraints.txt"))));

  await vscode.command("View: Toggle Problems");
  const link = vscode.problem("wrong-input-dtype").locator("a", { hasText: "wrong-input-dtype" });
  await link.dispatchEvent("click");
  await vscode.webview.locator("h1").first().waitFor();
  await vscode.screenshot("rule-page");

  await vscode.command("ONNX: Restart Language Server");
  await vscode.command("Welcome: Open Walkthrough");
  await vscode.pick("Get Started with ONNX");
  await vscode.page.getByText("Check code and models").first().waitFor();
  await vscode.serverIsRunning();
  await vscode.problem("wrong-input-dtype").waitFor();
  await vscode.page.getByText("Set up the language server").waitFor({ state: "hidden" });
  await vscode.screenshot("walkthrough");

  // After its Python has been upgraded in place, an environment is there but its packages are not found.
  rmSync(path.join(storage, built, "lib"), { recursive: true });
  await vscode.command("ONNX: Restart Language Server");
  await vscode.notification("Set up the ONNX language server?").waitFor();
});

/** Installs a stand-in for the Python extension, which has selected `selected`. */
function installPythonExtension(profile, selected) {
  const folder = path.join(profile, "extensions/ms-python.python-1.0.0");
  const manifest = {
    publisher: "ms-python",
    name: "python",
    version: "1.0.0",
    engines: { vscode: "^1.91.0" },
  };
  write(
    path.join(folder, "package.json"),
    JSON.stringify({ ...manifest, main: "main.js", activationEvents: [] }),
  );
  const api = `{ environments: { getActiveEnvironmentPath: () => (${JSON.stringify({ path: selected })}) } }`;
  write(path.join(folder, "main.js"), `exports.activate = () => (${api});`);
}

test("a missing interpreter is named, the workspace's runs only on request, and a venv's folder will do", async (context) => {
  const env = newUser("second");
  const trace = path.join(env.HOME, "ran");
  const prepare = (folder) => {
    writeScript(path.join(folder, ".venv/bin/python"), `echo > '${trace}'; echo Python 3.10.4`);
    installPythonExtension(path.dirname(folder), path.join(folder, ".venv"));
  };
  const vscode = await launchFor(context, {
    prepare,
    settings: { "onnx-lsp.interpreter": "~/deleted/bin/python", "workbench.editor.useModal": "off" },
    env,
  });
  await vscode.notification("~/deleted/bin/python").waitFor();
  await vscode.notification("Set up the ONNX language server?").waitFor();
  await vscode.screenshot("missing-interpreter");

  await press(vscode, "Set up the ONNX language server?", "Set Up");
  await vscode.notification("this workspace's Python").waitFor();
  await vscode.screenshot("workspace-python");
  assert.ok(!existsSync(trace));
  await press(vscode, "this workspace's Python", "Use It");
  await press(vscode, "is Python 3.10.4", "Choose Python");
  const field = vscode.page.getByRole("textbox", { name: "onnx-lsp.interpreter" });
  await vscode.becomes(() => field.inputValue(), "~/deleted/bin/python");
  await vscode.screenshot("choose-python");
  await vscode.command("ONNX: Restart Language Server");
  await vscode.notification("Set up the ONNX language server?").waitFor();
  assert.equal(await vscode.notification("There is no Python").count(), 0, "It was said before");

  const settings = { "onnx-lsp.interpreter": path.join(ROOT, ".venv") };
  write(path.join(vscode.home, "data/Machine/settings.json"), JSON.stringify(settings));
  await vscode.serverIsRunning();
  await vscode.notification("Set up the ONNX language server?").waitFor({ state: "hidden" });
});

test("a checkbox in Settings hides the inlay hints", async (context) => {
  const vscode = await launchFor(context, { settings: { "workbench.editor.useModal": "off" } });
  await vscode.openFile("urgency.onnxtxt");
  const hints = vscode.page.locator(".view-line span[class*='dyn-rule']", { hasText: "float32" }).first();
  await hints.waitFor();
  await vscode.command("View: New Editor Group to the Right");
  await vscode.command("Preferences: Open Settings (UI)");
  await vscode.page.locator(".settings-editor .search-container .monaco-editor").click();
  await vscode.page.keyboard.insertText("onnx-lsp inlay");
  const checkbox = vscode.page.getByRole("checkbox", { name: "onnx-lsp.showInlayHints" });
  await checkbox.click();
  await hints.waitFor({ state: "hidden" });
  await vscode.screenshot("inlay-hints-checkbox");
  await checkbox.click();
  await hints.waitFor();
});

test("Restricted Mode works, and runs nothing that the workspace names", async (context) => {
  const trace = path.join(scratch, "ran");
  const prepare = (folder) => {
    writeScript(path.join(folder, "python"), `touch '${trace}'`);
    write(path.join(folder, ".vscode/settings.json"), '{"onnx-lsp.interpreter": "./python"}');
    writeFileSync(path.join(folder, "lsp_server.py"), `open(${JSON.stringify(trace)}, "w")`);
  };
  const vscode = await launchFor(context, { prepare, isTrusted: false });
  await vscode.page.locator(".statusbar-item", { hasText: "Restricted Mode" }).waitFor();
  await vscode.openFile("classify.py");
  await vscode.editor.locator(".squiggly-error").first().waitFor();
  await vscode.screenshot("restricted-mode");
  assert.ok(!existsSync(trace));
});
