import * as vscode from "vscode";
import { isTextModel, modelUriOf, textUriOf, VIEW_SCHEME } from "./textView";

/** Marks binary models in the Explorer. Their diagnostics sit on their text views, which it does not list. */
export function registerBadges(context: vscode.ExtensionContext): void {
  const changed = new vscode.EventEmitter<vscode.Uri[]>();
  context.subscriptions.push(
    changed,
    vscode.languages.onDidChangeDiagnostics(({ uris }) =>
      changed.fire(uris.filter((uri) => uri.scheme === VIEW_SCHEME).flatMap((uri) => modelUriOf(uri) ?? [])),
    ),
    vscode.window.registerFileDecorationProvider({
      onDidChangeFileDecorations: changed.event,
      provideFileDecoration: badge,
    }),
  );
}

function badge(uri: vscode.Uri): vscode.FileDecoration | undefined {
  if (!modelUriOf(uri) || isTextModel(uri)) {
    return undefined;
  }
  const severities = vscode.languages
    .getDiagnostics(textUriOf(uri))
    .map(({ severity }) => severity)
    .filter((severity) => severity <= vscode.DiagnosticSeverity.Warning);
  const count = severities.length;
  if (count === 0) {
    return undefined;
  }
  const hasError = severities.includes(vscode.DiagnosticSeverity.Error);
  return {
    badge: count > 9 ? "9+" : String(count),
    tooltip: `${count} ${count === 1 ? "problem" : "problems"} in this model`,
    color: new vscode.ThemeColor(hasError ? "list.errorForeground" : "list.warningForeground"),
    propagate: true,
  };
}
