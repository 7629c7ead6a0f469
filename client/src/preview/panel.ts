import * as vscode from "vscode";
import { answer, type Handlers } from "../requests";
import type { Server } from "../server";
import { CursorLink } from "./cursor";
import type { Details, Fix, Notice, Reply, RequestMessage, Requests } from "./messages";
import { pageHtml } from "./page";
import { saveFocus, savePicture } from "./saving";

const SIDEBAR_SIZE = "sidebarSize";
const JOB_COMMANDS = { run: "onnx.run", drift: "onnx.findDrift", profile: "onnx.profile" };

export interface Connection {
  model: vscode.Uri;
  post(notice: Notice): void;
  /** What the webview has saved. */
  state: unknown;
}

/** Fills a panel with the webview, and carries messages between that and the server. */
export function connectPanel(
  panel: vscode.WebviewPanel,
  model: vscode.Uri,
  server: Server,
  { extensionUri, globalState }: vscode.ExtensionContext,
  state?: unknown,
): Connection {
  const { webview } = panel;
  const post = (message: Notice | Reply): void => void webview.postMessage(message);
  const cursor = new CursorLink(model, server, panel, (target) => post({ event: "cursor", target }));
  const handlers = createHandlers(model, server, cursor, globalState, (saved) => (connection.state = saved));

  // A hidden panel would draw for nobody, and could not measure what it drew.
  let isStale = false;
  const refresh = (): void => {
    isStale = !panel.visible;
    if (panel.visible) {
      post({ event: "changed" });
    }
  };
  const listeners = vscode.Disposable.from(
    cursor,
    webview.onDidReceiveMessage(async (request: RequestMessage<Requests>) =>
      post(await answer(handlers, request)),
    ),
    server.onDidChangeModel((changed) => changed.toString() === model.toString() && refresh()),
    server.onDidStart(refresh),
    panel.onDidChangeViewState(() => isStale && refresh()),
  );
  panel.onDidDispose(() => void listeners.dispose());

  const assets = vscode.Uri.joinPath(extensionUri, "dist", "webview");
  webview.options = { enableScripts: true, localResourceRoots: [assets] };
  webview.html = pageHtml(webview.asWebviewUri(assets).toString(), webview.cspSource, "ONNX Graph", state);
  // The server works out the opening view while the webview starts. A failure shows when the webview asks.
  server.command("onnx-lsp.graph.view", [model.toString(), {}]).catch(() => undefined);

  // The webview's first request shows that it is listening.
  const isListening = new Promise((resolve) => webview.onDidReceiveMessage(resolve));
  const connection: Connection = {
    model,
    state,
    post: (notice) => void isListening.then(() => post(notice)),
  };
  return connection;
}

async function run(chosen: Fix | undefined): Promise<void> {
  if (chosen) {
    await vscode.commands.executeCommand(chosen.command, ...chosen.arguments);
  }
}

function createHandlers(
  model: vscode.Uri,
  server: Server,
  cursor: CursorLink,
  memory: vscode.Memento,
  keep: (state: unknown) => void,
): Handlers<Requests> {
  const ask = <T>(name: string, request: unknown): Promise<T> => {
    if (model.scheme !== "file") {
      const advice = 'To see what changed in Git, run "ONNX: Compare Model with Git HEAD".';
      return Promise.reject(new Error(`Only a model that is a file on disk can be drawn. ${advice}`));
    }
    return server.command<T>(`onnx-lsp.graph.${name}`, [model.toString(), request]);
  };
  let details: Promise<Details> | undefined;
  return {
    view: (request) => ask("view", request),
    search: (request) => ask("search", request),
    details: (request) => (details = ask("details", request)),
    applyFix: async ({ fault, fix }) => run((await details)?.faults[fault]?.fixes[fix]),
    applyEdit: async ({ edit }) => run((await details)?.edits[edit]),
    sidebarSize: async ({ size }) => {
      await (size && memory.update(SIDEBAR_SIZE, size));
      return memory.get(SIDEBAR_SIZE, {});
    },
    viewTensor: async ({ address }) => vscode.commands.executeCommand("onnx.viewTensor", model, address),
    showInText: ({ target, shouldOpen }) => cursor.show(target, shouldOpen),
    start: async ({ job }) => vscode.commands.executeCommand(JOB_COMMANDS[job], model),
    keep: ({ state }) => Promise.resolve(keep(state)),
    saveFocus: ({ options }) => saveFocus(server, model, options),
    savePicture: (picture) => savePicture(model, picture),
  };
}
