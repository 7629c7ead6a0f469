import * as path from "node:path";
import * as vscode from "vscode";
import { asLabel } from "./commands";
import { modelUriOf, restoredUri } from "./textView";

export const MODEL_GLOB = "**/*.{onnx,ONNX,onnxtxt,onnxtext}";
export const SKIPPED_GLOB = "**/{node_modules,site-packages,.git}/**";
const MOST_LISTED_MODELS = 2000;

/** The model that a command is about: its argument, else the one in the active tab, else the user's pick. */
export async function chooseModel(
  argument?: vscode.Uri | string,
  title = "Choose a model",
): Promise<vscode.Uri | undefined> {
  const given = typeof argument === "string" ? vscode.Uri.parse(argument) : argument;
  const model = (given && modelUriOf(given)) ?? activeModel();
  if (model) {
    return model;
  }
  const models = await findModels();
  return models.length === 1 ? models[0] : pickModel(title, models.map(fileItem));
}

export function activeModel(): vscode.Uri | undefined {
  const input = vscode.window.tabGroups.activeTabGroup.activeTab?.input;
  const isFile = input instanceof vscode.TabInputText || input instanceof vscode.TabInputCustom;
  return isFile ? modelUriOf(input.uri) : undefined;
}

export async function findFiles(glob: string, most: number): Promise<vscode.Uri[]> {
  const files = await vscode.workspace.findFiles(glob, SKIPPED_GLOB, most);
  return files.sort((a, b) => a.path.localeCompare(b.path));
}

export async function findModels(besides?: vscode.Uri): Promise<vscode.Uri[]> {
  const models = await findFiles(MODEL_GLOB, MOST_LISTED_MODELS);
  return models.filter((uri) => uri.toString() !== besides?.toString());
}

export function fileItem(uri: vscode.Uri): vscode.QuickPickItem & { uri: vscode.Uri } {
  const folder = path.dirname(vscode.workspace.asRelativePath(uri));
  return { label: asLabel(nameOf(uri)), description: folder === "." ? "" : asLabel(folder), uri };
}

/** The list ends with a way to any other file, since it holds only so many of the workspace's. */
export async function pickModel<Choice>(
  title: string,
  items: (vscode.QuickPickItem & { uri: Choice })[],
): Promise<Choice | vscode.Uri | undefined> {
  const browse = { label: "$(folder-opened) Browse…", uri: undefined };
  const options = { title, matchOnDescription: true, ignoreFocusOut: true };
  const picked = items.length > 0 ? await vscode.window.showQuickPick([...items, browse], options) : browse;
  if (picked !== browse) {
    return picked?.uri;
  }
  const filters = { "ONNX models": ["onnx", "onnxtxt", "onnxtext", "bak"] };
  return (await vscode.window.showOpenDialog({ title, filters }))?.[0];
}

export function nameOf(uri: vscode.Uri): string {
  return path.posix.basename(uri.path);
}

/** A file beside `model` whose name ends in `ending` in place of the model's suffix. */
export function sibling(model: vscode.Uri, ending: string): vscode.Uri {
  return model.with({ path: restoredUri(model).path.replace(/\.[^./]*$/, "") + ending });
}
