import * as vscode from "vscode";
import type { Server } from "../server";
import { textUriOf } from "../textView";
import type { Range, Target } from "./messages";

const SETTLE_MS = 150;

function toRange({ start, end }: Range): vscode.Range {
  return new vscode.Range(start.line, start.character, end.line, end.character);
}

export function isTextOf(model: vscode.Uri, editor: vscode.TextEditor): boolean {
  return editor.document.uri.toString() === textUriOf(model).toString();
}

/** What the cursor is on. A click on a fault selects its range, whose start is the culprit. */
export function targetAtCursor(
  server: Server,
  model: vscode.Uri,
  editor: vscode.TextEditor,
): Promise<Target | null> {
  const { line, character } = editor.selection.start;
  // The panel reports a model that cannot be read. Each move of the cursor need not do so again.
  return server
    .command<Target | null>("onnx-lsp.graph.at", [model.toString(), { line, character }])
    .catch(() => null);
}

/** Keeps the cursor in a model's text and the selection in its graph together. */
export class CursorLink implements vscode.Disposable {
  private readonly listener = vscode.window.onDidChangeTextEditorSelection((event) => this.onMove(event));
  private timer: NodeJS.Timeout | undefined;
  /** The selection that we made ourselves, which must not echo back to the graph. */
  private placed: vscode.Range | undefined;

  constructor(
    private readonly model: vscode.Uri,
    private readonly server: Server,
    private readonly panel: vscode.WebviewPanel,
    private readonly onCursor: (target: Target) => void,
  ) {}

  /** Moves the cursor of the model's text, if that is in sight or `shouldOpen` says to show it. */
  async show(target: Target, shouldOpen: boolean): Promise<void> {
    let editor = vscode.window.visibleTextEditors.find((each) => isTextOf(this.model, each));
    if (shouldOpen) {
      const viewColumn = editor?.viewColumn ?? vscode.ViewColumn.Beside;
      editor = await vscode.window.showTextDocument(textUriOf(this.model), { viewColumn });
    }
    const range =
      editor &&
      (await this.server.command<Range | null>("onnx-lsp.graph.locate", [this.model.toString(), target]));
    if (editor && range) {
      this.placed = toRange(range);
      editor.selection = new vscode.Selection(this.placed.end, this.placed.start);
      editor.revealRange(this.placed, vscode.TextEditorRevealType.InCenterIfOutsideViewport);
    }
  }

  dispose(): void {
    clearTimeout(this.timer);
    this.listener.dispose();
  }

  private onMove({ textEditor }: vscode.TextEditorSelectionChangeEvent): void {
    if (
      !isTextOf(this.model, textEditor) ||
      !this.panel.visible ||
      this.placed?.isEqual(textEditor.selection)
    ) {
      return;
    }
    this.placed = undefined;
    clearTimeout(this.timer);
    this.timer = setTimeout(() => void this.follow(textEditor), SETTLE_MS);
  }

  private async follow(editor: vscode.TextEditor): Promise<void> {
    const target = await targetAtCursor(this.server, this.model, editor);
    if (target) {
      this.onCursor(target);
    }
  }
}
