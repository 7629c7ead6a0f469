/**
 * VS Code opens a renamed file anew in its default editor, so a text model's graph would turn into text. A
 * binary model's text view would stay behind, on a file that is gone. Both are opened again here.
 */

import * as vscode from "vscode";
import { modelUriOf, textUriOf, VIEW_SCHEME } from "../textView";

export const VIEW_TYPE = "onnx.preview";

type Renames = vscode.FileRenameEvent["files"];

/** A tab as it was before the rename. */
interface Follower {
  old: vscode.Uri;
  model: vscode.Uri;
  isGraph: boolean;
  group: vscode.TabGroup;
  isActive: boolean;
  isPreview: boolean;
  /** Whether the group had the model's text too, which must then stay. */
  hadText: boolean;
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
    const ready = waiting.filter(
      ({ isGraph, group, old }) => !isGraph || !group.tabs.some((tab) => isGraphOf(old, tab)),
    );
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
  return model && { old, model, isGraph, group, isActive, isPreview, hadText: Boolean(textTab(group, old)) };
}

async function reopen({ old, model, isGraph, group, isActive, isPreview, hadText }: Follower): Promise<void> {
  const options = {
    viewColumn: group.viewColumn,
    preserveFocus: true,
    background: !isActive,
    preview: isPreview,
  };
  if (!isGraph) {
    await vscode.commands.executeCommand("vscode.open", textUriOf(model), options);
  } else if (!group.tabs.some((tab) => isGraphOf(model, tab))) {
    await vscode.commands.executeCommand("vscode.openWith", model, VIEW_TYPE, options);
  }
  const spare = isGraph ? !hadText && textTab(group, model) : textTab(group, old);
  if (spare) {
    await vscode.window.tabGroups.close(spare, true);
  }
}

function isGraphOf(model: vscode.Uri, { input }: vscode.Tab): boolean {
  return input instanceof vscode.TabInputCustom && input.uri.toString() === model.toString();
}

function textTab({ tabs }: vscode.TabGroup, model: vscode.Uri): vscode.Tab | undefined {
  const text = textUriOf(model).toString();
  return tabs.find(({ input }) => input instanceof vscode.TabInputText && input.uri.toString() === text);
}
