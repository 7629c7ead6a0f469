import * as vscode from "vscode";
import { registerCommand } from "../commands";
import { chooseModel } from "../models";
import type { Server } from "../server";
import { TEXT_LANGUAGE } from "../textView";
import { connectPanel } from "./panel";

const VIEW_TYPE = "onnx.preview";

export function registerPreview(context: vscode.ExtensionContext, server: Server): void {
  const provider: vscode.CustomReadonlyEditorProvider = {
    openCustomDocument: (uri) => ({ uri, dispose: () => undefined }),
    resolveCustomEditor: ({ uri }, panel) => connectPanel(panel, uri, server, context.extensionUri),
  };
  context.subscriptions.push(
    vscode.window.registerCustomEditorProvider(VIEW_TYPE, provider, {
      supportsMultipleEditorsPerDocument: true,
      webviewOptions: { retainContextWhenHidden: true },
    }),
  );

  registerCommand(context, "onnx.previewGraph", async (clicked?: vscode.Uri | string) => {
    const model = await chooseModel(clicked);
    // A model's text stays in sight, since the two follow each other.
    const isFromText = vscode.window.activeTextEditor?.document.languageId === TEXT_LANGUAGE;
    const column = isFromText ? vscode.ViewColumn.Beside : vscode.ViewColumn.Active;
    return model && vscode.commands.executeCommand("vscode.openWith", model, VIEW_TYPE, column);
  });
}
