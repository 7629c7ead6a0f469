import * as path from "node:path";
import * as vscode from "vscode";
import { registerCommand } from "./commands";
import { chooseModel, fileItem, findModels, nameOf, pickModel } from "./models";
import { connectPanel } from "./preview/panel";
import type { Server } from "./server";
import { GeneratedFiles, isBackup, restoredUri } from "./textView";

const SCHEME = "onnx-compare";
const VIEW_TYPE = "onnx.comparison";
const HEAD = "HEAD";

/** Each is the URI of a model, or `HEAD` for the other's version in git. */
interface Sides {
  old: string;
  new: string;
}

/** All that a tab needs is in its URI, so it comes back after a reload. */
function uriOf(sides: Sides, suffix = ""): vscode.Uri {
  const label = (side: string, other: string): string => {
    if (side === HEAD) {
      return HEAD;
    }
    const uri = vscode.Uri.parse(side);
    const isAmbiguous = other !== HEAD && nameOf(vscode.Uri.parse(other)) === nameOf(uri);
    return isAmbiguous
      ? `${nameOf(uri)} in ${path.posix.basename(path.posix.dirname(uri.path))}`
      : nameOf(uri);
  };
  const name = `${label(sides.old, sides.new)} → ${label(sides.new, sides.old)}${suffix}`;
  // The Markdown preview encodes and decodes a query, which these letters come through unharmed.
  const query = Buffer.from(JSON.stringify(sides)).toString("base64url");
  return vscode.Uri.from({ scheme: SCHEME, path: `/${name}`, query });
}

function sidesOf(uri: vscode.Uri): Sides {
  return JSON.parse(Buffer.from(uri.query, "base64url").toString()) as Sides;
}

function involves(sides: Sides, model: vscode.Uri): boolean {
  return [sides.old, sides.new].includes(model.toString());
}

async function draw(sides: Sides): Promise<void> {
  await vscode.commands.executeCommand("vscode.openWith", uriOf(sides), VIEW_TYPE, { preview: false });
}

export function compareModels(old: vscode.Uri | typeof HEAD, model: vscode.Uri): Promise<void> {
  return draw({ old: old.toString(), new: model.toString() });
}

export function registerCompare(context: vscode.ExtensionContext, server: Server): void {
  registerDrawings(context, server);
  registerReports(context, server);

  registerCommand(context, "onnx.compareModels", async (clicked?: vscode.Uri, selection?: vscode.Uri[]) => {
    const [first, second] = Array.isArray(selection) ? selection : [];
    if (first && second) {
      return isBackup(second) && !isBackup(first)
        ? compareModels(second, first)
        : compareModels(first, second);
    }
    const model = await chooseModel(clicked, "Choose the newer model");
    if (model && isBackup(model)) {
      return compareModels(model, restoredUri(model));
    }
    const old = model && (await pickBaseline(model));
    return old && compareModels(old, model);
  });
  registerCommand(context, "onnx.compareWithHead", async (clicked?: vscode.Uri) => {
    const model = await chooseModel(clicked);
    return model && compareModels(HEAD, model);
  });
  registerCommand(context, "onnx.swapComparison", async (clicked?: vscode.Uri) => {
    const uri = chosenComparison(clicked);
    const sides = sidesOf(uri);
    if (sides.old !== sides.new) {
      await draw({ old: sides.new, new: sides.old });
      const { tabs } = vscode.window.tabGroups.activeTabGroup;
      await vscode.window.tabGroups.close(tabs.filter((tab) => comparisonIn(tab)?.query === uri.query));
    }
  });
  registerCommand(context, "onnx.openComparisonReport", (clicked?: vscode.Uri) => {
    const report = uriOf(sidesOf(chosenComparison(clicked)), ".md");
    return vscode.commands.executeCommand("markdown.showPreview", report, undefined, { locked: true });
  });
}

function comparisonIn(tab: vscode.Tab | undefined): vscode.Uri | undefined {
  const input = tab?.input;
  return input instanceof vscode.TabInputCustom && input.viewType === VIEW_TYPE ? input.uri : undefined;
}

function chosenComparison(clicked?: vscode.Uri): vscode.Uri {
  const uri =
    clicked?.scheme === SCHEME ? clicked : comparisonIn(vscode.window.tabGroups.activeTabGroup.activeTab);
  if (!uri) {
    throw new Error('No comparison is open. Run "ONNX: Compare Models" first.');
  }
  return uri;
}

/** The panel is that of a model. Its questions go to the comparison, and either side's changes reach it. */
function registerDrawings(context: vscode.ExtensionContext, server: Server): void {
  const provider: vscode.CustomReadonlyEditorProvider = {
    openCustomDocument: (uri) => ({
      uri,
      // A server that does not answer has nothing to let go of.
      dispose: () => {
        const sides = sidesOf(uri);
        server.command("onnx-lsp.compare.close", [sides.old, sides.new]).catch(() => undefined);
      },
    }),
    resolveCustomEditor: ({ uri }, panel) => {
      const sides = sidesOf(uri);
      const model = vscode.Uri.parse(sides.new === HEAD ? sides.old : sides.new);
      const comparing: Server = {
        command: <T>(...[name, [, ...others], ...rest]: Parameters<Server["command"]>) =>
          // No open text is that of git's version, so the cursor has nothing to follow.
          sides.new === HEAD && /\.(at|locate)$/.test(name)
            ? Promise.resolve(null as T)
            : server.command<T>(name, [sides, ...others], ...rest),
        onDidChangeModel: (listener) =>
          server.onDidChangeModel((changed) => involves(sides, changed) && void listener(model)),
        onDidStart: server.onDidStart,
      };
      connectPanel(panel, model, comparing, context);
    },
  };
  context.subscriptions.push(
    vscode.window.registerCustomEditorProvider(VIEW_TYPE, provider, {
      supportsMultipleEditorsPerDocument: true,
      webviewOptions: { retainContextWhenHidden: true },
    }),
  );
}

function registerReports(context: vscode.ExtensionContext, server: Server): void {
  const read = new Map<string, vscode.Uri>();
  const reports = new GeneratedFiles(
    ({ path }) => path !== "/",
    async (uri) => {
      read.set(uri.toString(), uri);
      const sides = sidesOf(uri);
      try {
        return (await server.command<{ markdown: string }>("onnx-lsp.compare", [sides.old, sides.new]))
          .markdown;
      } catch (error) {
        return new vscode.MarkdownString().appendText((error as Error).message).value;
      }
    },
  );
  context.subscriptions.push(
    vscode.workspace.registerFileSystemProvider(SCHEME, reports, { isReadonly: true, isCaseSensitive: true }),
    server.onDidChangeModel((model) =>
      reports.refresh([...read.values()].filter((uri) => involves(sidesOf(uri), model))),
    ),
    server.onDidStart(() => reports.refresh([...read.values()])),
  );
}

async function pickBaseline(model: vscode.Uri): Promise<vscode.Uri | typeof HEAD | undefined> {
  // Other versions of a model tend to lie beside it, under names that start alike.
  const sharedStart = ({ path }: vscode.Uri): number =>
    `${path}\n`.split("").findIndex((letter, at) => letter !== model.path[at]);
  const others = (await findModels(model)).sort((first, second) => sharedStart(second) - sharedStart(first));
  const inGit = { label: "$(git-commit) Its version at git HEAD", uri: HEAD } as const;
  return pickModel<vscode.Uri | typeof HEAD>(`Compare ${nameOf(model)} with an older model`, [
    ...(vscode.workspace.isTrusted ? [inGit] : []),
    ...(await backupsOf(model)).map((uri) => ({ ...fileItem(uri), description: "its backup" })),
    ...others.map(fileItem),
  ]);
}

async function backupsOf(model: vscode.Uri): Promise<vscode.Uri[]> {
  const folder = vscode.Uri.joinPath(model, "..");
  const files = (await vscode.workspace.fs.readDirectory(folder)).map(([name]) =>
    vscode.Uri.joinPath(folder, name),
  );
  return files.filter((file) => isBackup(file) && restoredUri(file).path === model.path);
}
