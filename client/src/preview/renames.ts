/**
 * VS Code opens a renamed file anew in its default editor, so a text model's graph would turn into text. A
 * binary model's text view would stay behind, on a file that is gone. Both are opened again here.
 */

import * as vscode from "vscode";
import { modelUriOf, textUriOf, VIEW_SCHEME } from "../textView";
import { isTextOf } from "./cursor";

export const VIEW_TYPE = "onnx.preview";

type Renames = vscode.FileRenameEvent["files"];

/** A tab as it was before the rename. */
interface Follower {
  old: vscode.Uri;
  model: vscode.Uri;
  isGraph: boolean;
  /** VS Code makes its groups and tabs anew at times, so they are looked up by this. */
  column: vscode.ViewColumn;
  isActive: boolean;
  isPreview: boolean;
  /** Whether the group had the model's text too, which must then stay. */
  hadText: boolean;
  selection: vscode.Selection | undefined;
}

/** Where a model is after it or a folder around it has been renamed. */
export function renamedBy(renames: Renames, model: vscode.Uri): vscode.Uri | undefined {
  const found = renames.find(({ oldUri }) => `${model.toString()}/`.startsWith(`${oldUri.toString()}/`));
  const path = found && found.newUri.path + model.path.slice(found.oldUri.path.length);
  return found && modelUriOf(found.newUri.with({ path }));
}

export function followRenames(): vscode.Disposable {
  let expected: Follower[] = [];
  let waiting: Follower[] = [];
  const reopenThoseReady = (): void => {
    // VS Code replaces a graph's tab in its own time.
    const ready = waiting.filter(({ isGraph, column, old }) => !isGraph || !graphTab(column, old));
    waiting = waiting.filter((follower) => !ready.includes(follower));
    ready.forEach((follower) => void reopen(follower));
  };
  return vscode.Disposable.from(
    vscode.workspace.onWillRenameFiles(({ files }) => {
      expected = vscode.window.tabGroups.all.flatMap(({ tabs }) =>
        tabs.flatMap((tab) => followerOf(tab, files) ?? []),
      );
    }),
    vscode.workspace.onDidRenameFiles(() => {
      waiting.push(...expected.splice(0));
      reopenThoseReady();
    }),
    vscode.window.tabGroups.onDidChangeTabs(reopenThoseReady),
  );
}

function followerOf(
  { input, group, isActive, isPreview }: vscode.Tab,
  renames: Renames,
): Follower | undefined {
  const isGraph = input instanceof vscode.TabInputCustom && input.viewType === VIEW_TYPE;
  const isView = input instanceof vscode.TabInputText && input.uri.scheme === VIEW_SCHEME;
  const old = isGraph || isView ? modelUriOf(input.uri) : undefined;
  const model = old && renamedBy(renames, old);
  if (!old || !model) {
    return undefined;
  }
  const column = group.viewColumn;
  const selection = vscode.window.visibleTextEditors.find((editor) => isTextOf(old, editor))?.selection;
  return {
    old,
    model,
    isGraph,
    column,
    isActive,
    isPreview,
    hadText: Boolean(textTab(column, old)),
    selection,
  };
}

async function reopen(follower: Follower): Promise<void> {
  const { old, model, isGraph, column, isActive, isPreview, hadText, selection } = follower;
  const options = { viewColumn: column, preserveFocus: true, background: !isActive, preview: isPreview };
  if (!isGraph) {
    await vscode.commands.executeCommand("vscode.open", textUriOf(model), { ...options, selection });
  } else if (!graphTab(column, model)) {
    await vscode.commands.executeCommand("vscode.openWith", model, VIEW_TYPE, options);
  }
  const spare = isGraph ? !hadText && textTab(column, model) : textTab(column, old);
  if (spare) {
    await vscode.window.tabGroups.close(spare, true);
  }
}

function graphTab(column: vscode.ViewColumn, model: vscode.Uri): vscode.Tab | undefined {
  return tabOf(column, vscode.TabInputCustom, model);
}

function textTab(column: vscode.ViewColumn, model: vscode.Uri): vscode.Tab | undefined {
  return tabOf(column, vscode.TabInputText, textUriOf(model));
}

function tabOf(
  column: vscode.ViewColumn,
  kind: typeof vscode.TabInputCustom | typeof vscode.TabInputText,
  uri: vscode.Uri,
): vscode.Tab | undefined {
  const group = vscode.window.tabGroups.all.find(({ viewColumn }) => viewColumn === column);
  return group?.tabs.find(({ input }) => input instanceof kind && input.uri.toString() === uri.toString());
}
