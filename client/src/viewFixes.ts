// VS Code offers no code actions in a read-only editor, so a text view gets them as lenses and as a command.
import * as vscode from "vscode";
import { asLabel, registerCommand } from "./commands";
import { type Question, REVIEW_EDIT } from "./review";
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
    command?.command === REVIEW_EDIT ? [{ ...command, title: asLabel(title) }] : [],
  );
}

async function commandsAtCursor(): Promise<vscode.Command[]> {
  const editor = vscode.window.activeTextEditor;
  return editor ? commandsAt(editor.document.uri, editor.selection) : [];
}

function execute({ command, arguments: args = [] }: vscode.Command): Thenable<unknown> {
  return vscode.commands.executeCommand(command, ...(args as unknown[]));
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
    const rename = (await commandsAtCursor()).find(
      (command) => (command.arguments?.[3] as Question | undefined)?.kind === "name",
    );
    await (rename
      ? execute(rename)
      : vscode.window.showInformationMessage("Put the cursor on a tensor of the main graph to rename it."));
  });

  registerCommand(context, "onnx.fixHere", async () => {
    const items = (await commandsAtCursor()).map((command) => ({ label: command.title, command }));
    if (items.length === 0) {
      void vscode.window.showInformationMessage("There is no fix or rewrite at the cursor.");
      return;
    }
    const picked = await vscode.window.showQuickPick(items, { title: "Fix or rewrite the model" });
    await (picked && execute(picked.command));
  });
}
