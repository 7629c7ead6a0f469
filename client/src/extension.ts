import * as vscode from "vscode";
import { registerBadges } from "./badges";
import { registerCommand } from "./commands";
import { registerCompare } from "./compare";
import { registerConvert } from "./convert";
import { registerNavigation } from "./navigate";
import { registerPreview } from "./preview";
import { registerReview } from "./review";
import { registerRunning } from "./running";
import { Scratch } from "./scratch";
import { ServerProcess } from "./serverProcess";
import { registerTextViews } from "./textView";
import { registerViewer } from "./viewer";
import { registerViewFixes } from "./viewFixes";

let stopServer: (() => Promise<void>) | undefined;

export function activate(context: vscode.ExtensionContext): void {
  const log = vscode.window.createOutputChannel("ONNX Language Server", { log: true });
  const server = new ServerProcess(context, log);
  const scratch = new Scratch(context);
  stopServer = () => server.stop();
  void server.startIfWanted();

  registerTextViews(context, server);
  registerViewFixes(context);
  registerBadges(context);
  registerRunning(context, server, registerPreview(context, server));
  registerViewer(context, server);
  registerNavigation(context, server);
  registerCompare(context, server);
  registerConvert(context, server);
  registerReview(context, server, scratch);
  registerCommand(context, "onnx.showLog", () => log.show());
  registerCommand(context, "onnx.restartServer", () => server.restart());
  registerCommand(context, "onnx.setUpServer", () => server.setUp.install());
  context.subscriptions.push(
    log,
    vscode.workspace.onDidGrantWorkspaceTrust(() => server.restartIfAwake()),
    vscode.workspace.onDidChangeConfiguration(
      (change) => change.affectsConfiguration("onnx-lsp.interpreter") && server.restartIfAwake(),
    ),
  );
}

export async function deactivate(): Promise<void> {
  await stopServer?.();
}
