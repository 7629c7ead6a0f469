import * as vscode from "vscode";
import { registerCommand } from "../commands";
import { chooseModel } from "../models";
import type { Server } from "../server";
import { TEXT_LANGUAGE } from "../textView";
import type { Notice, Options } from "./messages";
import { connectPanel } from "./panel";

const VIEW_TYPE = "onnx.preview";

/** Brings a model's graph into sight, and sets these options in it. */
export type ShowGraph = (model: vscode.Uri, options: Options) => Promise<void>;

export function registerPreview(context: vscode.ExtensionContext, server: Server): ShowGraph {
  const panels = new Map<vscode.WebviewPanel, { model: string; post: (notice: Notice) => void }>();
  /** By model, the options for a panel that is about to open. */
  const awaited = new Map<string, Options>();
  const provider: vscode.CustomReadonlyEditorProvider = {
    openCustomDocument: (uri) => ({ uri, dispose: () => undefined }),
    resolveCustomEditor: ({ uri }, panel) => {
      const [model, post] = [uri.toString(), connectPanel(panel, uri, server, context.extensionUri)];
      const options = awaited.get(model);
      if (options) {
        awaited.delete(model);
        post({ event: "options", options });
      }
      panels.set(panel, { model, post });
      panel.onDidDispose(() => panels.delete(panel));
    },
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

  return async (model, options) => {
    const showing = [...panels].filter(([, each]) => each.model === model.toString());
    showing.forEach(([, { post }]) => post({ event: "options", options }));
    const [first] = showing.map(([panel]) => panel).sort((a, b) => Number(b.visible) - Number(a.visible));
    if (first) {
      return first.reveal(undefined, first.visible);
    }
    awaited.set(model.toString(), options);
    await vscode.commands.executeCommand("onnx.previewGraph", model);
  };
}
