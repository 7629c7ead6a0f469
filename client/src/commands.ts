import * as vscode from "vscode";

// VS Code keeps a progress notification up for at least 800 ms, so that of short work would cover its result.
const QUIET_MS = 700;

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

/** Shows a cancellable notification while `work` runs, unless that is over at once. */
export async function withProgress<T>(
  title: string,
  work: (token: vscode.CancellationToken, report: (message: string) => void) => Promise<T>,
): Promise<T> {
  const cancelling = new vscode.CancellationTokenSource();
  const step: { message?: string } = {};
  let shown: vscode.Progress<typeof step> | undefined;
  const result = work(cancelling.token, (message) => {
    step.message = plain(message);
    shown?.report(step);
  });
  const options = { title: plain(title), location: vscode.ProgressLocation.Notification, cancellable: true };
  const show = (): void =>
    void vscode.window.withProgress(options, (progress, token) => {
      shown = progress;
      progress.report(step);
      token.onCancellationRequested(() => cancelling.cancel());
      return Promise.allSettled([result]);
    });
  const timer = setTimeout(show, QUIET_MS);
  try {
    return await result;
  } catch (error) {
    throw cancelling.token.isCancellationRequested ? new vscode.CancellationError() : error;
  } finally {
    clearTimeout(timer);
  }
}
