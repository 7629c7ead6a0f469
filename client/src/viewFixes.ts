// VS Code offers no code actions in a read-only editor, so a text view gets them as lenses and as a command.
import * as vscode from "vscode";
import { asLabel, registerCommand } from "./commands";
import type { Question } from "./review";
import { VIEW_SCHEME } from "./textView";

const MOST_LENSES = 50;

async function commandsAt(uri: vscode.Uri, range: vscode.Range, kind?: string): Promise<vscode.Command[]> {
  const actions = await vscode.commands.executeCommand<vscode.CodeAction[]>(
    "vscode.executeCodeActionProvider",
    uri,
    range,
    kind,
  );
  return actions.flatMap(({ title, command }) =>
    command?.command === "onnx.reviewEdit" ? [{ ...command, title: asLabel(title) }] : [],
  );
}

async function fixLenses({ uri }: vscode.TextDocument): Promise<vscode.CodeLens[]> {
  const ranges = vscode.languages
    .getDiagnostics(uri)
    .filter(({ severity }) => severity <= vscode.DiagnosticSeverity.Warning)
    .slice(0, MOST_LENSES)
    .map(({ range }) => range);
  const lenses = ranges.map(async (range) => {
    const [fix] = await commandsAt(uri, range, vscode.CodeActionKind.QuickFix.value);
    return fix ? [new vscode.CodeLens(range, { ...fix, title: `$(lightbulb) ${fix.title}` })] : [];
  });
  return (await Promise.all(lenses)).flat();
}

export function registerViewFixes(context: vscode.ExtensionContext): void {
  const changed = new vscode.EventEmitter<void>();
  context.subscriptions.push(
    changed,
    vscode.languages.onDidChangeDiagnostics(
      ({ uris }) => uris.some(({ scheme }) => scheme === VIEW_SCHEME) && changed.fire(),
    ),
    vscode.languages.registerCodeLensProvider(
      { scheme: VIEW_SCHEME },
      { onDidChangeCodeLenses: changed.event, provideCodeLenses: fixLenses },
    ),
  );
  registerCommand(context, "onnx.renameHere", async () => {
    const editor = vscode.window.activeTextEditor;
    const commands = editor ? await commandsAt(editor.document.uri, editor.selection) : [];
    const rename = commands.find(
      (command) => (command.arguments?.[3] as Question | undefined)?.kind === "name",
    );
    await (rename
      ? vscode.commands.executeCommand(rename.command, ...(rename.arguments as unknown[]))
      : vscode.window.showInformationMessage("Put the cursor on a tensor of the main graph to rename it."));
  });
  registerCommand(context, "onnx.fixHere", async () => {
    const editor = vscode.window.activeTextEditor;
    const commands = editor ? await commandsAt(editor.document.uri, editor.selection) : [];
    if (commands.length === 0) {
      void vscode.window.showInformationMessage("There is no fix or rewrite at the cursor.");
      return;
    }
    const items = commands.map((command) => ({ label: command.title, command }));
    const picked = await vscode.window.showQuickPick(items, { title: "Fix or rewrite the model" });
    if (picked) {
      await vscode.commands.executeCommand(
        picked.command.command,
        ...(picked.command.arguments as unknown[]),
      );
    }
  });
}
