import * as vscode from "vscode";
import { plain, registerCommand, withProgress } from "./commands";
import { chooseModel, nameOf, sibling } from "./models";
import type { Server } from "./server";

export function registerConvert(context: vscode.ExtensionContext, server: Server): void {
  const convertTo = (suffix: string) => async (clicked?: vscode.Uri) => {
    const model = await chooseModel(clicked);
    const filters = { "ONNX model": [suffix] };
    const target =
      model && (await vscode.window.showSaveDialog({ defaultUri: sibling(model, `.${suffix}`), filters }));
    if (!target) {
      return;
    }
    const { notes } = await withProgress(`Writing ${nameOf(target)}`, (token) =>
      server.command<{ notes: string[] }>("onnx-lsp.convert", [model.toString(), target.toString()], token),
    );
    await vscode.commands.executeCommand("vscode.open", target);
    if (notes.length > 0) {
      void vscode.window.showInformationMessage(plain(notes.join(" ")));
    }
  };
  registerCommand(context, "onnx.convertToText", convertTo("onnxtxt"));
  registerCommand(context, "onnx.convertToBinary", convertTo("onnx"));
}
