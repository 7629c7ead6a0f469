import * as vscode from "vscode";
import { registerCommand } from "./commands";
import { chooseModel } from "./models";
import type { Server } from "./server";
import { textUriOf } from "./textView";

export function registerNavigation(context: vscode.ExtensionContext, server: Server): void {
  registerCommand(context, "onnx.openAsText", async (clicked?: vscode.Uri | string) => {
    const model = await chooseModel(clicked);
    return model && vscode.window.showTextDocument(textUriOf(model), { preview: false });
  });

  registerCommand(context, "onnx.goToSource", async () => {
    const editor = vscode.window.activeTextEditor;
    if (!editor) {
      return;
    }
    const { line, character } = editor.selection.active;
    const args = [editor.document.uri.toString(), { line, character }];
    const source = await server.command<{ uri: string; line: number } | null>("onnx-lsp.sourceOfNode", args);
    if (!source) {
      const why = "the exporter recorded none for this node, or its file is not in the workspace";
      void vscode.window.showInformationMessage(`There is no source line to open: ${why}.`);
      return;
    }
    const selection = new vscode.Range(source.line, 0, source.line, 0);
    await vscode.window.showTextDocument(vscode.Uri.parse(source.uri), { selection });
  });
}
