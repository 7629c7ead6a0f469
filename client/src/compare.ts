import * as vscode from "vscode";
import { registerCommand, withProgress } from "./commands";
import { browseForModel, chooseModel, findModels, modelItem, nameOf } from "./models";
import type { Scratch } from "./scratch";
import type { Server } from "./server";

const HEAD = "HEAD";
type Baseline = vscode.Uri | typeof HEAD;

export function registerCompare(context: vscode.ExtensionContext, server: Server, scratch: Scratch): void {
  async function compare(old: Baseline, model: vscode.Uri): Promise<void> {
    const { markdown } = await withProgress(`Comparing ${nameOf(model)}`, (token) =>
      server.command<{ markdown: string }>("onnx-lsp.compare", [old.toString(), model.toString()], token),
    );
    const report = scratch.add(`${old === HEAD ? HEAD : nameOf(old)} ↔ ${nameOf(model)}.md`, markdown);
    await vscode.commands.executeCommand("markdown.showPreview", report, undefined, { locked: true });
  }

  registerCommand(context, "onnx.compareModels", async (clicked?: vscode.Uri, selection?: vscode.Uri[]) => {
    const [first, second] = Array.isArray(selection) ? selection : [];
    if (first && second) {
      return compare(first, second);
    }
    const model = await chooseModel(clicked);
    const old = model && (await pickBaseline(model));
    return old && compare(old, model);
  });
  registerCommand(context, "onnx.compareWithHead", async (clicked?: vscode.Uri) => {
    const model = await chooseModel(clicked);
    return model && compare(HEAD, model);
  });
}

async function pickBaseline(model: vscode.Uri): Promise<Baseline | undefined> {
  const title = `Compare ${nameOf(model)} with an older model`;
  const others = (await findModels()).filter((uri) => uri.toString() !== model.toString());
  const items: (vscode.QuickPickItem & { uri?: Baseline })[] = [
    ...(vscode.workspace.isTrusted
      ? [{ label: "$(git-commit) Its version at git HEAD", uri: HEAD } as const]
      : []),
    ...others.map(modelItem),
    { label: "$(folder-opened) Browse…" },
  ];
  const picked = await vscode.window.showQuickPick(items, { title, matchOnDescription: true });
  return picked && (picked.uri ?? browseForModel(title));
}
