import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import path from "node:path";
import { after, test } from "node:test";
import { explainFailure, PrivateEnvironment, pythonIn } from "../src/setup/environment";
import { searchFolders } from "../src/setup/programs";
import { choosePython, isSuitableServer } from "../src/setup/python";

const scratch = mkdtempSync(path.join(tmpdir(), "onnx-lsp-"));
after(() => rmSync(scratch, { recursive: true }));

const reports = (version) => [process.execPath, ["-e", `console.log("${version}")`, "--"]];

test("PATH loses its relative folders and those in the workspace", () => {
  const posix = searchFolders("/usr/bin:.::bin:/project/.venv/bin:/project-tools", ["/project"], path.posix);
  assert.deepEqual(posix, ["/usr/bin", "/project-tools"]);
  const windows = searchFolders('"C:\\Program Files\\Py";c:\\APP\\venv;D:\\app;.', ["C:\\app"], path.win32);
  assert.deepEqual(windows, ["C:\\Program Files\\Py", "D:\\app"]);
});

test("an environment's interpreter lies where the system puts it", () => {
  assert.equal(pythonIn("C:\\env", "win32"), "C:\\env\\Scripts\\python.exe");
  assert.equal(pythonIn("/env", "darwin"), "/env/bin/python");
});

test("a server suits unless it is older or does not run", async () => {
  assert.equal(await isSuitableServer(...reports("onnx-lsp 0.10.0"), "0.2.0", scratch), true);
  assert.equal(await isSuitableServer(...reports("onnx-lsp 0.1.9"), "0.2.0", scratch), false);
  assert.equal(await isSuitableServer(path.join(scratch, "absent"), [], "0.2.0", scratch), false);
});

test("a missing Python is explained", async () => {
  await assert.rejects(choosePython([], scratch), /no Python was found. Install it/);
  await assert.rejects(choosePython([path.join(scratch, "absent")], scratch), /absent does not run/);
});

test("Debian's missing venv module is explained", () => {
  assert.match(explainFailure("because ensurepip is not\navailable", "python3"), /install python3-venv/);
});

test("without a network the message says so, and nothing is left behind", async (context) => {
  const index = createServer((socket) => socket.destroy()).listen(0, "127.0.0.1");
  await new Promise((resolve) => index.once("listening", resolve));
  context.after(() => index.close());
  process.env.PIP_INDEX_URL = process.env.PIP_EXTRA_INDEX_URL = `http://127.0.0.1:${index.address().port}/`;
  process.env.NO_PROXY = "127.0.0.1";

  const wheel = path.join(scratch, "sample-1-py3-none-any.whl");
  const files = {
    METADATA: "Metadata-Version: 2.1\nName: sample\nVersion: 1\nRequires-Dist: something-to-download\n",
    WHEEL: "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
  };
  const metadata = path.join(scratch, "sample-1.dist-info");
  mkdirSync(metadata);
  Object.entries(files).forEach(([name, content]) => writeFileSync(path.join(metadata, name), content));
  const python = pythonIn(path.resolve("../.venv"));
  execFileSync(python, ["-m", "zipfile", "-c", wheel, metadata]);

  const storage = path.join(scratch, "storage");
  const environment = new PrivateEnvironment(storage, wheel);
  await assert.rejects(environment.build(python, {}), /could not be reached.*Check the network/);
  assert.deepEqual(readdirSync(storage), []);
  assert.equal(await environment.python(), undefined);
});
