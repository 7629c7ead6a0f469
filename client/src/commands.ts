import * as vscode from "vscode";

/** Notifications turn `[label](target)` into a link, even to a command. Names from files must stay text. */
export function plain(text: string): string {
  return text.replaceAll("](", "]\u200b(");
}

/** In a list or a lens, "$(name)" would be drawn as an icon. */
export function asLabel(text: string): string {
  return text.replaceAll("$(", "$\u200b(");
}

/** Registers a command whose failure is shown as its message alone. */
export function registerCommand<Arguments extends unknown[]>(
  context: vscode.ExtensionContext,
  name: string,
  run: (...args: Arguments) => unknown,
): void {
  const guarded = async (...args: Arguments): Promise<void> => {
    try {
      await run(...args);
    } catch (error) {
      if (!(error instanceof vscode.CancellationError)) {
        void vscode.window.showErrorMessage(plain((error as Error).message));
      }
    }
  };
  context.subscriptions.push(vscode.commands.registerCommand(name, guarded));
}

/** Shows a cancellable notification while `work` runs. */
export async function withProgress<T>(
  title: string,
  work: (token: vscode.CancellationToken, report: (message: string) => void) => Promise<T>,
): Promise<T> {
  const options = { title: plain(title), location: vscode.ProgressLocation.Notification, cancellable: true };
  return vscode.window.withProgress(options, async (progress, token) => {
    try {
      return await work(token, (message) => progress.report({ message: plain(message) }));
    } catch (error) {
      throw token.isCancellationRequested ? new vscode.CancellationError() : error;
    }
  });
}
