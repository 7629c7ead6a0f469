import * as vscode from "vscode";
import { plain, registerCommand, withProgress } from "../commands";
import { nameOf, sibling } from "../models";
import type { RequestMessage } from "../preview/messages";
import { renamedBy } from "../preview/renames";
import { pageHtml } from "../preview/page";
import { answer, type Handlers } from "../requests";
import type { Server } from "../server";
import type { Cells, Description, Subject, Summary, ViewerRequests } from "./messages";

export const VIEW_TENSOR = "onnx.viewTensor";
const VIEW_TYPE = "onnx.tensor";
const TITLE_CHARACTERS = 32;

export function registerViewer(context: vscode.ExtensionContext, server: Server): void {
  const panels = new Map<vscode.WebviewPanel, Subject>();
  const adopt = (panel: vscode.WebviewPanel, subject: Subject): void => {
    panels.set(panel, subject);
    panel.onDidDispose(() => panels.delete(panel));
    connect(panel, subject, server, context.extensionUri);
  };

  registerCommand(context, VIEW_TENSOR, (uri: vscode.Uri | string, address: string) => {
    const subject = { model: vscode.Uri.parse(uri.toString()).toString(), address };
    const shown = [...panels].find(([, each]) => each.model === subject.model && each.address === address);
    if (shown) {
      return shown[0].reveal();
    }
    const options = { retainContextWhenHidden: true };
    adopt(vscode.window.createWebviewPanel(VIEW_TYPE, "Tensor", vscode.ViewColumn.Active, options), subject);
  });
  context.subscriptions.push(
    vscode.window.registerWebviewPanelSerializer(VIEW_TYPE, {
      deserializeWebviewPanel: (panel, state?: { subject?: Subject }) =>
        Promise.resolve(state?.subject ? adopt(panel, state.subject) : void panel.dispose()),
    }),
  );
}

function connect(panel: vscode.WebviewPanel, subject: Subject, server: Server, extension: vscode.Uri): void {
  const { webview } = panel;
  const closing = new vscode.CancellationTokenSource();
  const handlers = createHandlers(panel, subject, server, closing.token);
  // The server stops watching a model that nobody asks for, so coming back to the panel asks again.
  const refresh = (): void => void (panel.visible && webview.postMessage({ event: "changed", subject }));
  const listeners = vscode.Disposable.from(
    webview.onDidReceiveMessage(async (request: RequestMessage<ViewerRequests>) => {
      const reply = await answer(handlers, request);
      return closing.token.isCancellationRequested || webview.postMessage(reply);
    }),
    server.onDidChangeModel((changed) => changed.toString() === subject.model && refresh()),
    vscode.workspace.onDidRenameFiles(({ files }) => {
      subject.model = renamedBy(files, vscode.Uri.parse(subject.model))?.toString() ?? subject.model;
      refresh();
    }),
    server.onDidStart(refresh),
    panel.onDidChangeViewState(refresh),
  );
  panel.onDidDispose(() => {
    closing.cancel();
    listeners.dispose();
  });

  const assets = vscode.Uri.joinPath(extension, "dist", "webview");
  webview.options = { enableScripts: true, localResourceRoots: [assets] };
  const own = webview.asWebviewUri(vscode.Uri.joinPath(assets, "viewer"));
  webview.html = pageHtml(own.toString(), webview.cspSource, "ONNX Tensor", { subject });
}

function createHandlers(
  panel: vscode.WebviewPanel,
  subject: Subject,
  server: Server,
  closed: vscode.CancellationToken,
): Handlers<ViewerRequests> {
  const model = (): vscode.Uri => vscode.Uri.parse(subject.model);
  const ask = <T>(name: string, args: unknown[], token = closed): Promise<T> =>
    server.command<T>(`onnx-lsp.tensor.${name}`, [subject.model, subject.address, ...args], token);
  let summing: vscode.CancellationTokenSource | undefined;
  closed.onCancellationRequested(() => summing?.cancel());
  return {
    describe: async () => {
      const description = await ask<Description>("describe", []);
      const { name } = description;
      panel.title = name.length > TITLE_CHARACTERS ? `…${name.slice(-TITLE_CHARACTERS)}` : name;
      return description;
    },
    cells: async (request) => {
      const cells = await ask<Omit<Cells, "numbers"> & { numbers: string }>("cells", [request]);
      // A small Buffer lies inside a shared one, so its bytes are copied out.
      const bytes = new Uint8Array(Buffer.from(cells.numbers, "base64"));
      return { ...cells, numbers: new Float64Array(bytes.buffer) };
    },
    summary: (request) => {
      summing?.cancel();
      summing = new vscode.CancellationTokenSource();
      return ask<Summary>("summary", [request], summing.token);
    },
    run: async ({ keep }) => vscode.commands.executeCommand("onnx.run", model(), { keep }),
    save: async ({ name, ...reading }) => {
      const stem = name.replace(/[^\p{L}\p{N}.-]+/gu, "_").replace(/^_|_$/g, "");
      const defaultUri = sibling(model(), `.${stem.slice(-80)}.npy`);
      const target = await vscode.window.showSaveDialog({ defaultUri, filters: { "NumPy array": ["npy"] } });
      if (target) {
        const { notes } = await withProgress(`Writing ${nameOf(target)}`, (token) =>
          ask<{ notes: string[] }>("save", [reading, target.toString()], token),
        );
        void vscode.window.showInformationMessage(plain([`Saved ${nameOf(target)}.`, ...notes].join(" ")));
      }
    },
  };
}
