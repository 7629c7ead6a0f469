import * as vscode from "vscode";
import { plain, registerCommand, withProgress } from "./commands";
import { nameOf, sibling } from "./models";
import type { Scratch } from "./scratch";
import type { Server } from "./server";

const SAVE_COPY = "Save a Copy…";
const REPLACE = "Replace, Keeping a Backup";

/** An edit to a binary model is shown as a diff of its text, and nothing is written until the user says where. */
export function registerReview(context: vscode.ExtensionContext, server: Server, scratch: Scratch): void {
  registerCommand(context, "onnx.reviewEdit", async (modelUri: string, edit: string, title: string) => {
    const model = vscode.Uri.parse(modelUri);
    const name = nameOf(model);
    const { before, after } = await withProgress(title, (token) =>
      server.command<{ before: string; after: string }>("onnx-lsp.previewEdit", [modelUri, edit], token),
    );
    const sides = [scratch.add(`${name}.onnxtxt`, before), scratch.add(`${name}.onnxtxt`, after)] as const;
    await vscode.commands.executeCommand("vscode.diff", ...sides, `${name}: ${title}`);
    const target = await askWhereToSave(model, title);
    if (!target) {
      return;
    }
    const { notes } = await withProgress(`Saving ${nameOf(target)}`, (token) =>
      server.command<{ notes: string[] }>("onnx-lsp.saveEdit", [modelUri, edit, target.toString()], token),
    );
    await closeDiff(sides[1]);
    void vscode.window.showInformationMessage(plain([`Saved ${nameOf(target)}.`, ...notes].join(" ")));
  });
}

async function askWhereToSave(model: vscode.Uri, title: string): Promise<vscode.Uri | undefined> {
  // Unlike a notification, this stays up for as long as the user reads the diff.
  const choice = await vscode.window.showQuickPick([SAVE_COPY, REPLACE], {
    title,
    placeHolder: `Review the change to ${nameOf(model)} below, then choose. Escape discards it.`,
    ignoreFocusOut: true,
  });
  if (choice === SAVE_COPY) {
    const filters = { "ONNX model": ["onnx"] };
    return vscode.window.showSaveDialog({ defaultUri: sibling(model, "-fixed.onnx"), filters });
  }
  return choice === REPLACE ? model : undefined;
}

async function closeDiff(modified: vscode.Uri): Promise<void> {
  const isOurs = ({ input }: vscode.Tab): boolean =>
    input instanceof vscode.TabInputTextDiff && input.modified.toString() === modified.toString();
  await vscode.window.tabGroups.close(vscode.window.tabGroups.all.flatMap(({ tabs }) => tabs).filter(isOurs));
}
