import type * as vscode from "vscode";

/** What the features need of the language server. */
export interface Server {
  /**
   * Runs one of the server's commands, once it has started. Rejects with a message fit for the user.
   * With `report`, the command gets one more argument: the token under which it sends its progress.
   */
  command<T>(
    name: string,
    args: unknown[],
    token?: vscode.CancellationToken,
    report?: (message: string) => void,
  ): Promise<T>;
  /** A model was edited, exported again, deleted or checked anew. The URI is that of its file. */
  readonly onDidChangeModel: vscode.Event<vscode.Uri>;
  /** The server has started, for the first time or again. */
  readonly onDidStart: vscode.Event<void>;
}
