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
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import path from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { PrivateEnvironment, pythonIn } from "../src/setup/environment";
import { explainFailure } from "../src/setup/failures";
import { interpreterAt, managedPythons } from "../src/setup/interpreters";
import { withLock } from "../src/setup/lock";
import { searchFolders } from "../src/setup/programs";
import { isSuitableServer, PythonError, tryPythons } from "../src/setup/python";

const PYTHON = pythonIn(path.resolve("../.venv"));
const scratch = mkdtempSync(path.join(tmpdir(), "onnx lsp-"));
after(() => rmSync(scratch, { recursive: true }));

const reports = (version) => [process.execPath, ["-e", `console.log("${version}")`, "--"]];
const ignore = () => undefined;
const progress = { signal: new AbortController().signal, report: ignore, log: ignore };

function write(name, content = "") {
  const file = path.join(scratch, name);
  mkdirSync(path.dirname(file), { recursive: true });
  writeFileSync(file, content, { mode: 0o755 });
  return file;
}

const fakePython = (name, version) => write(name, `#!/bin/sh\necho Python ${version}\n`);

/** Writes a wheel of one empty module into the folder `wheels`. */
function writeWheel(name, version, module, requirement) {
  const [stem, needs] = [`${name}-${version}`, requirement ? `Requires-Dist: ${requirement}\n` : ""];
  const info = `${stem}/${stem}.dist-info`;
  write(`${info}/METADATA`, `Metadata-Version: 2.1\nName: ${name}\nVersion: ${version}\n${needs}`);
  write(`${info}/WHEEL`, "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n");
  write(`${info}/RECORD`);
  write(`${stem}/${module}`, `VERSION = ${version}`);
  const [wheel, cwd] = [write(`wheels/${stem}-py3-none-any.whl`), path.join(scratch, stem)];
  execFileSync(PYTHON, ["-m", "zipfile", "-c", wheel, ...readdirSync(cwd)], { cwd });
  return wheel;
}

const WHEEL = writeWheel("server", 1, "lsp_server/protocol/serving.py", "library");
const CONSTRAINTS = write("constraints.txt", "library==1\n");
const LIBRARIES = [1, 2].map((version) => writeWheel("library", version, "library.py"));

/** Points pip's settings at an index on loopback, which has `library` while its status is 200. */
async function startIndex(context, settings = "") {
  const index = { status: 200 };
  const server = createServer(({ url }, response) => {
    const wheel = LIBRARIES.find((file) => url.endsWith(path.basename(file)));
    const links = LIBRARIES.map((file) => `<a href="${path.basename(file)}">wheel</a>`).join("");
    response.writeHead(url.includes("library") ? index.status : 404, { "Content-Type": "text/html" });
    response.end(wheel ? readFileSync(wheel) : links);
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  context.after(() => server.close());
  const address = `127.0.0.1:${server.address().port}`;
  const PIP_CONFIG_FILE = write("pip.conf", `[install]\n${settings}`);
  const PIP_INDEX_URL = `http://name:secret@${address}/`;
  Object.assign(process.env, { PIP_CONFIG_FILE, PIP_INDEX_URL, PIP_EXTRA_INDEX_URL: PIP_INDEX_URL });
  Object.assign(process.env, { PIP_FIND_LINKS: "absent", PIP_NO_CACHE_DIR: "1", NO_PROXY: "127.0.0.1" });
  return Object.assign(index, { address });
}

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

test("an environment's folder stands for its interpreter", () => {
  const python = write("venv/bin/python");
  assert.deepEqual(interpreterAt(path.join(scratch, "venv")), [python]);
  assert.deepEqual(interpreterAt(path.dirname(python)), [python]);
  assert.deepEqual(interpreterAt(python), [python]);
  assert.deepEqual(interpreterAt(scratch), []);
});

test("the Pythons of uv, pyenv and conda are found", async () => {
  const expected = [
    "home/.local/share/uv/python/cpython-3.9.1/bin/python3",
    "home/.local/share/uv/python/cpython-3.12.4/bin/python3",
    "home/.pyenv/versions/3.11.7/bin/python",
    "environments/vision/bin/python",
    "home/miniforge3/bin/python",
  ].map((name) => write(name));
  write("home/.conda/environments.txt", `${scratch}/deleted\r\n${scratch}/environments/vision\r\n\r\n`);
  assert.deepEqual(await managedPythons(path.join(scratch, "home"), {}), expected);
  const moved = { PYENV_ROOT: path.join(scratch, "home/.pyenv") };
  assert.deepEqual(await managedPythons(path.join(scratch, "absent"), moved), [expected[2]]);
});

test("each Python of a supported version is tried once, until one works", async () => {
  const pythons = ["3.9.2", "3.15.0rc1", "3.11.0", "3.14.8"].map((version) => fakePython(version, version));
  const [old, recent, failing, working] = pythons;
  const link = path.join(scratch, "link");
  symlinkSync(failing, link);
  const tried = [];
  const attempt = async (python) => {
    tried.push(python);
    return python === working ? "built" : Promise.reject(new PythonError("It failed."));
  };
  const tryAll = (...candidates) => tryPythons(candidates, attempt, scratch, ignore);
  assert.equal(await tryAll(old, recent, failing, link, working, PYTHON), "built");
  assert.deepEqual(tried, [failing, working]);
  await assert.rejects(tryAll(old, failing, PYTHON), /It failed. The other Pythons failed too/);
  await assert.rejects(tryAll(old), /is Python 3.9.2. Install 3.14/);
  await assert.rejects(tryAll(recent), /needs Python 3.11 to 3.14, but .* is Python 3.15.0/);
  await assert.rejects(tryAll(write("broken", "#!/bin/sh\nexit 1")), /broken does not run/);
  await assert.rejects(tryAll(), /no Python was found/);
});

test("a failure says its cause, and whether another Python may do better", () => {
  const absent = "Could not fetch URL https://extra.example/onnx/: 404 Client Error";
  for (const [output, pipLog, message, isOfPython] of [
    ["because ensurepip is not\navailable", "", /install python3-venv/, true],
    ["SSLError: the SSL module is not available", "", /built without SSL/, true],
    ["The user requested (constraint) onnx==1.0", absent, /no build of onnx==1.0/, true],
    ["", absent.replace("404", "403"), /extra.example refused the download \(HTTP 403\)/, false],
    ["No space left on device", "", /disk is full/, false],
  ]) {
    const failure = explainFailure("python3", output, pipLog);
    assert.match(failure.message, message);
    assert.equal(failure instanceof PythonError, isOfPython);
  }
});

test("a lock that a closed window left is taken over, and waiting can be cancelled", async () => {
  const lock = path.join(scratch, "lock");
  mkdirSync(lock);
  await assert.rejects(withLock(lock, assert.fail, { signal: AbortSignal.abort() }), { name: "AbortError" });
  assert.equal(await withLock(lock, async () => "done", { beatMs: 1 }), "done");
  assert.ok(!existsSync(lock));
});

test("an index that is down is named, no other Python is tried, and nothing is left", async (context) => {
  const index = Object.assign(await startIndex(context), { status: 503 });
  const storage = path.join(scratch, "down");
  const environment = new PrivateEnvironment(storage, WHEEL, CONSTRAINTS);
  await assert.rejects(environment.install([PYTHON, fakePython("next", "3.12.0")], progress), {
    message: new RegExp(`^The package index at ${index.address} is down.*try again.$`),
  });
  assert.deepEqual(readdirSync(storage), []);
});

test("two windows install the tested versions once, whatever pip's settings", async (context) => {
  const elsewhere = path.join(scratch, "elsewhere");
  const places = ["target", "prefix", "root"].map((key) => `${key} = ${elsewhere}\n`).join("");
  const own = pathToFileURL(write("own.txt", "library==2"));
  await startIndex(context, `${places}user = true\nquiet = 2\nconstraint = ${own}`);
  const storage = path.dirname(path.dirname(write("storage/environment-interrupted/pyvenv.cfg")));
  const [first, second] = [1, 2].map(() => new PrivateEnvironment(storage, WHEEL, CONSTRAINTS));

  const steps = [];
  const watched = { ...progress, report: (step) => steps.push(step) };
  const results = await Promise.all([first, second].map((window) => window.install([PYTHON], watched)));
  assert.ok(steps.includes("downloading library"), String(steps));
  assert.deepEqual(results.map(({ builtWith }) => builtWith).sort(), [PYTHON, undefined]);
  assert.equal(results[0].canRunModels, false);
  const python = await second.python();
  assert.equal(execFileSync(python, ["-c", "import library; print(library.VERSION)"]).toString().trim(), "1");
  assert.equal(readdirSync(storage).length, 1);
  assert.ok(!existsSync(elsewhere));

  rmSync(path.join(python, "../../lib"), { recursive: true });
  await assert.rejects(first.install([], progress), /no Python was found/, "a damaged one is built anew");
  assert.deepEqual(readdirSync(storage), []);
});
