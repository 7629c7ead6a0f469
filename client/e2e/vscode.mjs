// Starts real VS Code (code-server) with the built .vsix in a fresh profile, and drives it in Chromium.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";
import { PATIENCE_MS, Workbench } from "./workbench.mjs";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
export const PYTHON = path.join(ROOT, ".venv/bin/python");
const VSIX = process.env.VSIX ?? path.join(ROOT, "client/onnx-lsp.vsix");
const CODE_SERVER = path.join(ROOT, ".cache/code-server");
// code-server's wrapper script splits arguments at spaces, so its entry point is run directly.
const NODE = path.join(CODE_SERVER, "bin/node");
const ENTRY = path.join(CODE_SERVER, "share/code-server/out/node/entry.js");

const QUIET_SETTINGS = {
  "workbench.startupEditor": "none",
  "workbench.tips.enabled": false,
  // A view that is still opening takes the focus when it is ready, which would shut the palette.
  "workbench.quickOpen.closeOnFocusLost": false,
  "workbench.welcomePage.walkthroughs.openOnInstall": false,
  "workbench.secondarySideBar.defaultVisibility": "hidden",
  "workbench.colorTheme": "Default Dark Modern",
  "chat.disableAIFeatures": true,
  "editor.minimap.enabled": false,
  "extensions.ignoreRecommendations": true,
  "files.autoSave": "off",
  "git.enabled": false,
  "remote.autoForwardPorts": false,
  "telemetry.telemetryLevel": "off",
  "security.workspace.trust.startupPrompt": "never",
};

/** Saves a model's text as a binary model. */
export function saveModel(folder, name, text) {
  const script = "import sys, onnx; onnx.save(onnx.parser.parse_model(sys.argv[1]), sys.argv[2])";
  execFileSync(PYTHON, ["-c", script, text, name], { cwd: folder });
}

export function launchBrowser() {
  const folders = process.env.PATH.split(path.delimiter);
  const names = ["chromium", "chromium-browser", "google-chrome"];
  const onPath = names.flatMap((name) => folders.map((folder) => path.join(folder, name))).find(existsSync);
  const executablePath = process.env.CHROMIUM ?? onPath;
  if (!executablePath) {
    throw new Error("Chromium is needed. Put it on PATH, or name it in CHROMIUM.");
  }
  const disabled = ["background-networking", "component-update", "sync", "quic", "gpu"];
  const offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1";
  return chromium.launch({ executablePath, args: [...disabled.map((name) => `--disable-${name}`), offline] });
}

/**
 * Opens a copy of examples/. `prepare(folder)` may add to it first. `settings` are the user's; by default they
 * name the checkout's interpreter. The result's `close()` ends everything and deletes the profile.
 */
export async function launch({ prepare, settings, env, isTrusted = true, viewport } = {}) {
  const home = mkdtempSync(path.join(tmpdir(), "onnx-lsp-e2e-"));
  const folder = path.join(home, "leaf scan");
  cpSync(path.join(ROOT, "examples"), folder, { recursive: true });
  await prepare?.(folder);
  const userSettings = JSON.stringify({ ...QUIET_SETTINGS, "onnx-lsp.interpreter": PYTHON, ...settings });
  // This is a remote session, where paths such as the interpreter's belong to the machine's settings.
  for (const scope of ["User", "Machine"]) {
    mkdirSync(path.join(home, "data", scope), { recursive: true });
    writeFileSync(path.join(home, "data", scope, "settings.json"), userSettings);
  }

  const places = { config: "config.yaml", "user-data-dir": "data", "extensions-dir": "extensions" };
  const profile = Object.entries(places).flatMap(([flag, name]) => [`--${flag}`, path.join(home, name)]);
  const own = { EXTENSIONS_GALLERY: "{}", ONNX_LSP_CACHE_DIR: path.join(home, "cache") };
  const options = { env: { ...process.env, ...own, ...env } };
  execFileSync(NODE, [ENTRY, ...profile, "--install-extension", VSIX], options);
  const disabled = ["telemetry", "update-check", "proxy", ...(isTrusted ? ["workspace-trust"] : [])];
  const flags = [
    "--bind-addr",
    "127.0.0.1:0",
    "--auth",
    "none",
    ...disabled.map((name) => `--disable-${name}`),
  ];
  const server = spawn(NODE, [ENTRY, ...profile, ...flags], { ...options, detached: true });
  const ended = once(server, "exit");
  const stop = () =>
    server.exitCode === null && server.signalCode === null && process.kill(-server.pid, "SIGKILL");
  // It has a process group of its own, which an interrupted test run would leave behind.
  process.once("exit", stop);
  process.once("SIGTERM", () => process.exit(1));

  let browser;
  const close = async () => {
    await browser?.close();
    stop();
    await ended;
    rmSync(home, { recursive: true, force: true, maxRetries: 5 });
  };
  try {
    const address = await addressOf(server);
    browser = await launchBrowser();
    const page = await browser.newPage({ viewport: viewport ?? { width: 1400, height: 860 } });
    page.setDefaultTimeout(PATIENCE_MS);
    await page.goto(`${address}?folder=${encodeURIComponent(folder)}`);
    await page.locator(".explorer-folders-view .monaco-list-row").first().waitFor();
    const workbench = new Workbench(page, path.join(ROOT, ".cache/screenshots"));
    await workbench.hasStarted();
    const read = (name) => readFileSync(path.join(folder, name), "latin1");
    return Object.assign(workbench, { folder, home, read, close });
  } catch (error) {
    await close();
    throw error;
  }
}

function addressOf(server) {
  return new Promise((resolve, reject) => {
    let output = "";
    const read = (chunk) => {
      const address = /http:\/\/127\.0\.0\.1:\d+\//.exec((output += chunk));
      return address && resolve(address[0]);
    };
    server.stdout.on("data", read);
    server.stderr.on("data", read);
    server.on("exit", () => reject(new Error(`code-server ended:\n${output}`)));
  });
}
