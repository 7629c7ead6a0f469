/** Answers the requests of a webview. */

import * as vscode from "vscode";
import type { Reply, RequestMessage } from "./preview/messages";

export type Handlers<Requests> = {
  [Name in keyof Requests]: Requests[Name] extends (argument: infer Argument) => infer Answer
    ? (argument: Argument) => Promise<Answer>
    : never;
};

export async function answer<Requests>(
  handlers: Handlers<Requests>,
  { id, name, argument }: RequestMessage<Requests>,
): Promise<Reply> {
  try {
    return { id, answer: await handlers[name](argument) };
  } catch (error) {
    return error instanceof vscode.CancellationError ? { id } : { id, error: (error as Error).message };
  }
}
