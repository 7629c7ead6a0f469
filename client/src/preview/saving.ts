import * as vscode from "vscode";
import { plain, withProgress } from "../commands";
import { nameOf, sibling } from "../models";
import type { Server } from "../server";
import type { Argument, Options } from "./messages";

export async function savePicture(model: vscode.Uri, picture: Argument<"savePicture">): Promise<void> {
  const { format, base64 } = picture;
  const filters = { [format.toUpperCase()]: [format] };
  const target = await vscode.window.showSaveDialog({ defaultUri: sibling(model, `.${format}`), filters });
  if (target) {
    await vscode.workspace.fs.writeFile(target, Buffer.from(base64, "base64"));
    vscode.window.setStatusBarMessage(`Saved ${nameOf(target)}`, 5000);
  }
}

export async function saveFocus(server: Server, model: vscode.Uri, options: Options): Promise<void> {
  const filters = { "ONNX model": ["onnx"] };
  const target = await vscode.window.showSaveDialog({ defaultUri: sibling(model, ".part.onnx"), filters });
  if (!target) {
    return;
  }
  const args = [model.toString(), options, target.toString()];
  const { notes } = await withProgress(`Writing ${nameOf(target)}`, (token) =>
    server.command<{ notes: string[] }>("onnx-lsp.graph.extract", args, token),
  );
  await vscode.commands.executeCommand("vscode.open", target);
  if (notes.length > 0) {
    void vscode.window.showInformationMessage(plain(notes.join(" ")));
  }
}
