import { readdirSync } from "node:fs";
import * as os from "node:os";
import * as path from "node:path";
import * as vscode from "vscode";
import { plain, withProgress } from "../commands";
import { hasSignOfOnnx } from "../languages";
import { activeModel, MODEL_GLOB, SKIPPED_GLOB } from "../models";
import { modelUriOf } from "../textView";
import { PrivateEnvironment } from "./environment";
import { findPrograms, searchFolders } from "./programs";
import { choosePython, isSuitableServer, PYTHON_NAMES, SetUpError } from "./python";

export interface Launch {
  command: string;
  args: string[];
}

// -P keeps the current folder off the module path.
const asModule = (python: string): Launch => ({ command: python, args: ["-P", "-m", "lsp_server"] });

/** The configured interpreter's server, else the private environment's, else one on PATH. */
export async function locateServer(
  context: vscode.ExtensionContext,
  log: vscode.LogOutputChannel,
): Promise<Launch | undefined> {
  const { version } = context.extension.packageJSON as { version: string };
  const firstSuitable = async (launches: Launch[]): Promise<Launch | undefined> => {
    for (const launch of launches) {
      if (await isSuitableServer(launch.command, launch.args, version, context.extensionPath)) {
        return launch;
      }
      log.info(`${launch.command} does not give onnx-lsp ${version} or newer`);
    }
    return undefined;
  };
  const configured = await firstSuitable(configuredPythons().map(asModule));
  if (configured) {
    return configured;
  }
  const python = await privateEnvironment(context).python();
  if (python) {
    return { command: python, args: ["-I", "-m", "lsp_server"] };
  }
  return firstSuitable(onPath(["onnx-lsp"]).map((command) => ({ command, args: [] })));
}

export function isAboutOnnx(document: vscode.TextDocument): boolean {
  return modelUriOf(document.uri) !== undefined || hasSignOfOnnx(document);
}

export async function usesOnnx(): Promise<boolean> {
  return (
    activeModel() !== undefined ||
    vscode.workspace.textDocuments.some(isAboutOnnx) ||
    (await vscode.workspace.findFiles(MODEL_GLOB, SKIPPED_GLOB, 1)).length > 0
  );
}

export async function offerSetUp(): Promise<void> {
  const message =
    "Set up the ONNX language server? It downloads onnx and NumPy into a private environment, " +
    "and leaves your own Python environments as they are.";
  if ((await vscode.window.showWarningMessage(message, "Set Up")) !== undefined) {
    await vscode.commands.executeCommand("onnx.setUpServer");
  }
}

/** Builds the private environment, and says whether that worked. */
export async function setUpServer(
  context: vscode.ExtensionContext,
  log: vscode.LogOutputChannel,
): Promise<boolean> {
  try {
    await withProgress("Setting up the ONNX language server", async (token, report) => {
      const abort = new AbortController();
      token.onCancellationRequested(() => abort.abort());
      report("looking for Python");
      const configured = configuredPythons();
      const candidates = configured.length > 0 ? configured : onPath(PYTHON_NAMES);
      const python = await choosePython(candidates, context.extensionPath);
      report("creating its environment");
      const onOutput = (text: string): void => {
        log.info(text.trimEnd());
        const [, step, name] = /^(Collecting|Installing) ([\w.-]+)/m.exec(text) ?? [];
        if (step) {
          report(step === "Installing" ? "installing" : `downloading ${name}`);
        }
      };
      await privateEnvironment(context).build(python, { signal: abort.signal, onOutput });
    });
    return true;
  } catch (error) {
    if (!(error instanceof SetUpError)) {
      throw error;
    }
    void showFailure(error.message);
    return false;
  }
}

async function showFailure(message: string): Promise<void> {
  const actions: Record<string, [string, ...string[]]> = {
    "Try Again": ["onnx.setUpServer"],
    "Choose Python": ["workbench.action.openSettings", "onnx-lsp.interpreter"],
    "Show Log": ["onnx.showLog"],
  };
  const chosen =
    actions[(await vscode.window.showErrorMessage(plain(message), ...Object.keys(actions))) ?? ""];
  if (chosen) {
    await vscode.commands.executeCommand(...chosen);
  }
}

function privateEnvironment(context: vscode.ExtensionContext): PrivateEnvironment {
  const bundled = context.asAbsolutePath("bundled");
  const [wheel = ""] = readdirSync(bundled).filter((name) => name.endsWith(".whl"));
  return new PrivateEnvironment(context.globalStorageUri.fsPath, path.join(bundled, wheel));
}

/** In Restricted Mode, VS Code gives the user's own value of the setting and never the workspace's. */
function configuredPythons(): string[] {
  const setting = vscode.workspace.getConfiguration("onnx-lsp").get<string>("interpreter", "").trim();
  if (!setting) {
    return [];
  }
  if (!/[\\/]/.test(setting)) {
    return onPath([setting.replace(/\.exe$/i, "")]);
  }
  const expanded = setting.replace(/^~(?=[\\/])/, () => os.homedir()).replace("${workspaceFolder}", ".");
  if (path.isAbsolute(expanded)) {
    return [expanded];
  }
  return vscode.workspace.isTrusted ? workspaceFolders().map((folder) => path.resolve(folder, expanded)) : [];
}

function onPath(names: string[]): string[] {
  const avoided = vscode.workspace.isTrusted ? [] : workspaceFolders();
  return findPrograms(names, searchFolders(process.env.PATH ?? "", avoided));
}

function workspaceFolders(): string[] {
  return (vscode.workspace.workspaceFolders ?? []).map(({ uri }) => uri.fsPath);
}
