import * as vscode from "vscode";
import type { Server } from "../server";
import { textUriOf } from "../textView";
import type { Range, Target } from "./messages";

const SETTLE_MS = 150;

function toRange({ start, end }: Range): vscode.Range {
  return new vscode.Range(start.line, start.character, end.line, end.character);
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
    let editor = vscode.window.visibleTextEditors.find((each) => this.isOfModel(each));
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

  private isOfModel(editor: vscode.TextEditor): boolean {
    return editor.document.uri.toString() === textUriOf(this.model).toString();
  }

  private onMove({ textEditor }: vscode.TextEditorSelectionChangeEvent): void {
    if (!this.isOfModel(textEditor) || !this.panel.visible || this.placed?.isEqual(textEditor.selection)) {
      return;
    }
    this.placed = undefined;
    clearTimeout(this.timer);
    this.timer = setTimeout(() => void this.follow(textEditor.selection.active), SETTLE_MS);
  }

  private async follow({ line, character }: vscode.Position): Promise<void> {
    const args = [this.model.toString(), { line, character }];
    // The panel reports a model that cannot be read. Each move of the cursor need not do so again.
    const target = await this.server.command<Target | null>("onnx-lsp.graph.at", args).catch(() => null);
    if (target) {
      this.onCursor(target);
    }
  }
}
