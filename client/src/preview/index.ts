import * as vscode from "vscode";
import { registerCommand } from "../commands";
import { chooseModel } from "../models";
import type { Server } from "../server";
import { TEXT_LANGUAGE } from "../textView";
import { isTextOf, targetAtCursor } from "./cursor";
import type { Notice, Options } from "./messages";
import { connectPanel, type Connection } from "./panel";
import { followRenames, renamedBy, VIEW_TYPE } from "./renames";

/** Brings a model's graph into sight, and sets these options in it. */
export type ShowGraph = (model: vscode.Uri, options: Options) => Promise<void>;

export function registerPreview(context: vscode.ExtensionContext, server: Server): ShowGraph {
  const panels = new Map<vscode.WebviewPanel, Connection>();
  /** By model, what to do with a panel that is about to open, and the state that it starts from. */
  const awaited = new Map<string, (connection: Connection) => void>();
  const inherited = new Map<string, unknown>();
  const provider: vscode.CustomReadonlyEditorProvider = {
    openCustomDocument: (uri) => ({ uri, dispose: () => undefined }),
    resolveCustomEditor: ({ uri }, panel) => {
      const model = uri.toString();
      const connection = connectPanel(panel, uri, server, context, inherited.get(model));
      awaited.get(model)?.(connection);
      awaited.delete(model);
      inherited.delete(model);
      panels.set(panel, connection);
      panel.onDidDispose(() => panels.delete(panel));
    },
  };
  context.subscriptions.push(
    vscode.window.registerCustomEditorProvider(VIEW_TYPE, provider, {
      supportsMultipleEditorsPerDocument: true,
      webviewOptions: { retainContextWhenHidden: true },
    }),
    followRenames(),
    vscode.workspace.onWillRenameFiles(({ files }) => {
      for (const { model, state } of panels.values()) {
        const renamed = renamedBy(files, model);
        if (renamed) {
          inherited.set(renamed.toString(), state);
        }
      }
    }),
  );

  /** Those in sight come first. */
  const panelsOf = (model: vscode.Uri): [vscode.WebviewPanel, Connection][] =>
    [...panels]
      .filter(([, each]) => each.model.toString() === model.toString())
      .sort(([a], [b]) => Number(b.visible) - Number(a.visible));

  /** Shows the graph beside the model's text, on what the cursor is on. */
  const showBeside = async (model: vscode.Uri, editor: vscode.TextEditor): Promise<void> => {
    const found = targetAtCursor(server, model, editor);
    const reveal = (connection: Connection): void =>
      void found.then((target) => target && connection.post({ event: "reveal", target }));
    const [panel, connection] = panelsOf(model).find(([each]) => each.viewColumn !== editor.viewColumn) ?? [];
    if (panel && connection) {
      panel.reveal();
      return reveal(connection);
    }
    awaited.set(model.toString(), reveal);
    await open(model);
  };

  registerCommand(context, "onnx.previewGraph", async (clicked?: vscode.Uri | string) => {
    const [model, editor] = [await chooseModel(clicked), vscode.window.activeTextEditor];
    if (model && editor && isTextOf(model, editor)) {
      return showBeside(model, editor);
    }
    return model && open(model);
  });

  return async (model, options) => {
    const notice: Notice = { event: "options", options };
    const showing = panelsOf(model);
    showing.forEach(([, connection]) => connection.post(notice));
    const [first] = showing[0] ?? [];
    if (first) {
      return first.reveal(undefined, first.visible);
    }
    awaited.set(model.toString(), (connection) => connection.post(notice));
    await open(model);
  };
}

async function open(model: vscode.Uri): Promise<void> {
  // A model's text stays in sight, since the two follow each other.
  const isFromText = vscode.window.activeTextEditor?.document.languageId === TEXT_LANGUAGE;
  const column = isFromText ? vscode.ViewColumn.Beside : vscode.ViewColumn.Active;
  await vscode.commands.executeCommand("vscode.openWith", model, VIEW_TYPE, column);
}
