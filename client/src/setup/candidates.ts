// Which programs may be run in this workspace.
import * as os from "node:os";
import * as path from "node:path";
import * as vscode from "vscode";
import { interpreterAt, managedPythons, PYTHON_NAMES } from "./interpreters";
import { findPrograms, isInside, searchFolders } from "./programs";

/** What we use of the API of Microsoft's Python extension. The path is a file or an environment's folder. */
interface PythonExtension {
  environments: { getActiveEnvironmentPath(): { path: string } };
}

/** The Pythons to try, in order, and one that the workspace supplies, which needs the user's say. */
export async function findPythons(
  log: vscode.LogOutputChannel,
): Promise<{ allowed: string[]; withheld?: string }> {
  const [selected, managed] = await Promise.all([
    selectedPython(log),
    managedPythons(os.homedir(), process.env),
  ]);
  const isSupplied = (python: string): boolean => isInside(python, workspaceFolders());
  const others = (pythons: string[]): string[] => pythons.filter((python) => !isSupplied(python));
  const allowed = [...configuredPythons(), ...others(selected), ...onPath(PYTHON_NAMES), ...others(managed)];
  const withheld = [...selected, ...managed].find((python) => !allowed.includes(python));
  return { allowed, withheld: vscode.workspace.isTrusted ? withheld : undefined };
}

/** In Restricted Mode, VS Code gives the user's own value of the setting and never the workspace's. */
export function interpreterSetting(): string {
  return vscode.workspace.getConfiguration("onnx-lsp").get<string>("interpreter", "").trim();
}

export function configuredPythons(): string[] {
  const setting = interpreterSetting();
  if (!setting) {
    return [];
  }
  const expanded = setting.replace(/^~(?=[\\/])/, () => os.homedir()).replace("${workspaceFolder}", ".");
  if (path.isAbsolute(expanded)) {
    return interpreterAt(expanded);
  }
  const named = /[\\/]/.test(expanded) ? [] : onPath([expanded.replace(/\.exe$/i, "")]);
  if (named.length > 0 || !vscode.workspace.isTrusted) {
    return named;
  }
  return workspaceFolders().flatMap((folder) => interpreterAt(path.resolve(folder, expanded)));
}

export function onPath(names: string[]): string[] {
  const avoided = vscode.workspace.isTrusted ? [] : workspaceFolders();
  return findPrograms(names, searchFolders(process.env.PATH ?? "", avoided));
}

/** The Python extension's choice. The workspace's settings can make that choice, so it takes trust. */
async function selectedPython(log: vscode.LogOutputChannel): Promise<string[]> {
  const extension = vscode.extensions.getExtension<PythonExtension>("ms-python.python");
  if (!extension || !vscode.workspace.isTrusted) {
    return [];
  }
  try {
    const selected = (await extension.activate()).environments.getActiveEnvironmentPath().path;
    return path.isAbsolute(selected) ? interpreterAt(selected) : [];
  } catch (error) {
    log.warn(`The Python extension did not name its interpreter: ${String(error)}`);
    return [];
  }
}

function workspaceFolders(): string[] {
  return (vscode.workspace.workspaceFolders ?? []).map(({ uri }) => uri.fsPath);
}
