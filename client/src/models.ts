import * as path from "node:path";
import * as vscode from "vscode";
import { modelUriOf, restoredUri } from "./textView";

export const MODEL_GLOB = "**/*.{onnx,ONNX,onnxtxt,onnxtext}";
export const SKIPPED_GLOB = "**/{node_modules,site-packages,.git}/**";

/** The model that a command is about: its argument, else the one in the active tab, else the user's pick. */
export async function chooseModel(argument?: vscode.Uri | string): Promise<vscode.Uri | undefined> {
  const given = typeof argument === "string" ? vscode.Uri.parse(argument) : argument;
  const model = (given && modelUriOf(given)) ?? activeModel();
  if (model) {
    return model;
  }
  const models = await findModels();
  return models.length === 1 ? models[0] : pickModel(models, "Choose a model");
}

export function activeModel(): vscode.Uri | undefined {
  const input = vscode.window.tabGroups.activeTabGroup.activeTab?.input;
  const isFile = input instanceof vscode.TabInputText || input instanceof vscode.TabInputCustom;
  return isFile ? modelUriOf(input.uri) : undefined;
}

export async function findModels(): Promise<vscode.Uri[]> {
  const models = await vscode.workspace.findFiles(MODEL_GLOB, SKIPPED_GLOB, 2000);
  return models.sort((a, b) => a.path.localeCompare(b.path));
}

export function modelItem(uri: vscode.Uri): vscode.QuickPickItem & { uri: vscode.Uri } {
  const folder = path.dirname(vscode.workspace.asRelativePath(uri));
  return { label: nameOf(uri), description: folder === "." ? "" : folder, uri };
}

export async function browseForModel(title: string): Promise<vscode.Uri | undefined> {
  const filters = { "ONNX models": ["onnx", "onnxtxt", "onnxtext", "bak"] };
  return (await vscode.window.showOpenDialog({ title, filters }))?.[0];
}

async function pickModel(models: vscode.Uri[], title: string): Promise<vscode.Uri | undefined> {
  if (models.length === 0) {
    return browseForModel(title);
  }
  return (await vscode.window.showQuickPick(models.map(modelItem), { title, matchOnDescription: true }))?.uri;
}

export function nameOf(uri: vscode.Uri): string {
  return path.posix.basename(uri.path);
}

/** A file beside `model` whose name ends in `ending` in place of the model's suffix. */
export function sibling(model: vscode.Uri, ending: string): vscode.Uri {
  return model.with({ path: restoredUri(model).path.replace(/\.[^./]*$/, "") + ending });
}
