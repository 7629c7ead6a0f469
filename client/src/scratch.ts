import * as vscode from "vscode";

const SCHEME = "onnx-result";

/** Read-only documents that hold the result of a command until their tab closes. */
export class Scratch implements vscode.TextDocumentContentProvider {
  private readonly contents = new Map<string, string>();
  private made = 0;

  constructor(context: vscode.ExtensionContext) {
    context.subscriptions.push(
      vscode.workspace.registerTextDocumentContentProvider(SCHEME, this),
      vscode.workspace.onDidCloseTextDocument(
        ({ uri }) => uri.scheme === SCHEME && this.contents.delete(uri.query),
      ),
    );
  }

  add(name: string, content: string): vscode.Uri {
    const query = String(++this.made);
    this.contents.set(query, content);
    return vscode.Uri.from({ scheme: SCHEME, path: `/${name}`, query });
  }

  provideTextDocumentContent(uri: vscode.Uri): string {
    return this.contents.get(uri.query) ?? "This result is no longer kept. Run the command again.";
  }
}
