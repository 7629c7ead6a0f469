import { randomUUID } from "node:crypto";
import * as vscode from "vscode";
import {
  ExecuteCommandRequest,
  LanguageClient,
  type Middleware,
  RevealOutputChannelOn,
  State,
  WorkDoneProgress,
} from "vscode-languageclient/node";
import { isPresumedRelevant, SOURCE_DOCUMENTS } from "./languages";
import { MODEL_GLOB } from "./models";
import { REVIEW_EDIT } from "./review";
import type { Server } from "./server";
import { isAboutOnnx, SetUp, usesOnnx, type Launch } from "./setup";
import { Status } from "./status";
import { TEXT_LANGUAGE, VIEW_SCHEME } from "./textView";
import { VIEW_TENSOR } from "./viewer";

const MODEL_DOCUMENTS = [{ language: TEXT_LANGUAGE, scheme: "file" }, { scheme: VIEW_SCHEME }];
const MODEL_ONLY_FEATURES = [
  "documentHighlight",
  "documentSymbol",
  "foldingRange",
  "references",
  "semanticTokens",
  "signatureHelp",
].map((name) => `textDocument/${name}`);

/** In code, only the names of tensors are ours to rename. To refuse the others would stop their own server. */
const prepareRename: Middleware["prepareRename"] = async (document, position, token, next) => {
  try {
    return await next(document, position, token);
  } catch (error) {
    // The library turns an empty answer into an error with this message.
    if (
      document.languageId !== TEXT_LANGUAGE &&
      (error as Error).message === "The element can't be renamed."
    ) {
      return undefined;
    }
    throw error;
  }
};

/** Finds, starts and restarts the server's process. */
export class ServerProcess implements Server {
  private readonly modelChanged = new vscode.EventEmitter<vscode.Uri>();
  private readonly started = new vscode.EventEmitter<void>();
  readonly onDidChangeModel = this.modelChanged.event;
  readonly onDidStart = this.started.event;
  private readonly status = new Status();
  readonly setUp: SetUp;
  private isOfferDue = false;
  /** False until something calls for the server. Most projects that activate the extension never do. */
  private isAwake = false;
  /** Restarts queue up behind one another here, so two servers never run at once. */
  private client: Promise<LanguageClient | undefined> = Promise.resolve(undefined);

  constructor(
    private readonly context: vscode.ExtensionContext,
    private readonly log: vscode.LogOutputChannel,
  ) {
    this.setUp = new SetUp(context, log, (state) => {
      this.status.showInstalling(state === "installing");
      return state === "installed" ? this.restart() : undefined;
    });
    const newModels = vscode.workspace.createFileSystemWatcher(MODEL_GLOB, false, true, true);
    context.subscriptions.push(
      this.modelChanged,
      this.started,
      this.status,
      newModels,
      newModels.onDidCreate(() => this.isAwake || this.startIfWanted()),
      vscode.workspace.onDidOpenTextDocument((opened) => this.notice(opened)),
      vscode.workspace.onDidSaveTextDocument((saved) => this.notice(saved)),
      vscode.workspace.onDidChangeTextDocument(({ document }) => this.replaceSquiggles(document.uri)),
    );
  }

  async command<T>(
    name: string,
    args: unknown[],
    token?: vscode.CancellationToken,
    report?: (message: string) => void,
  ): Promise<T> {
    this.wake();
    const client = await this.client;
    if (!client) {
      this.offerOnce();
      throw new Error('The ONNX language server is not running. Run "ONNX: Set Up Language Server".');
    }
    const progress = randomUUID();
    const listener = client.onProgress(WorkDoneProgress.type, progress, ({ message }) =>
      report?.(message ?? ""),
    );
    try {
      const params = { command: name, arguments: report ? [...args, progress] : args };
      return (await client.sendRequest(ExecuteCommandRequest.type, params, token)) as T;
    } finally {
      listener.dispose();
    }
  }

  async startIfWanted(): Promise<void> {
    if (vscode.workspace.textDocuments.some(isPresumedRelevant) || (await usesOnnx())) {
      this.wake();
    }
  }

  async restartIfAwake(): Promise<void> {
    if (this.isAwake) {
      await this.restart();
    }
  }

  async restart(): Promise<void> {
    this.isAwake = true;
    this.client = this.stop().then(() => this.start());
    await this.client;
  }

  async stop(): Promise<void> {
    const client = await this.client;
    await client?.dispose().catch((error: unknown) => this.log.warn(`Stopping the server: ${String(error)}`));
  }

  private wake(): void {
    if (!this.isAwake) {
      void this.restart();
    }
  }

  private notice(document: vscode.TextDocument): void {
    if (!this.isAwake && (isPresumedRelevant(document) || isAboutOnnx(document))) {
      this.wake();
    } else if (this.isOfferDue && isAboutOnnx(document)) {
      this.offerOnce();
    }
  }

  /** A view's new diagnostics arrive before its new text, and replacing the text would drag them away. */
  private async replaceSquiggles(uri: vscode.Uri): Promise<void> {
    if (uri.scheme === VIEW_SCHEME) {
      const diagnostics = (await this.client)?.diagnostics;
      diagnostics?.set(uri, diagnostics.get(uri));
    }
  }

  /** Any Python file wakes the extension, so set-up is offered only once there is a sign of ONNX. */
  private offerOnce(): void {
    if (this.isOfferDue) {
      this.isOfferDue = false;
      this.status.show("missing");
      this.setUp.offer();
    }
  }

  private async start(): Promise<LanguageClient | undefined> {
    this.status.show("starting");
    this.isOfferDue = false;
    let client: LanguageClient | undefined;
    try {
      await this.setUp.clearMessages();
      const launch = await this.setUp.locateServer();
      await this.setUp.warnOfMissingInterpreter();
      if (!launch) {
        this.status.hide();
        this.isOfferDue = true;
        if (await usesOnnx()) {
          this.offerOnce();
        }
        return undefined;
      }
      client = this.createClient(launch);
      await client.start();
    } catch (error) {
      this.log.error(`The server did not start: ${String(error)}`);
      this.status.show("stopped");
    }
    // After a crash the client tries again by itself, so it is kept even then.
    return client;
  }

  private createClient({ command, args }: Launch): LanguageClient {
    this.log.info(`Starting ${command} ${args.join(" ")}`);
    const client = new LanguageClient(
      "onnx-lsp",
      "ONNX Language Server",
      // Outside the workspace, no relative entry of PATH or PYTHONPATH can reach the workspace's code.
      { command, args: [...args, "serve"], options: { cwd: this.context.extensionPath } },
      {
        documentSelector: [...SOURCE_DOCUMENTS, ...MODEL_DOCUMENTS],
        initializationOptions: {
          textView: true,
          editorCommands: true,
          reviewsCallers: true,
          tensorViewer: true,
          trusted: vscode.workspace.isTrusted,
        },
        // Text from a model is escaped, and the one command that a link may run only shows values.
        markdown: { isTrusted: { enabledCommands: [VIEW_TENSOR] } },
        middleware: { prepareRename },
        outputChannel: this.log,
        revealOutputChannelOn: RevealOutputChannelOn.Never,
      },
    );
    // The protocol has one document selector for all features. In code these belong to its own server.
    for (const method of MODEL_ONLY_FEATURES) {
      const feature = client.getFeature(method as "textDocument/rename");
      const initialize = feature.initialize.bind(feature);
      feature.initialize = (capabilities) => initialize(capabilities, MODEL_DOCUMENTS);
    }
    client.onNotification("onnx-lsp/modelChanged", ({ uri }: { uri: string }) =>
      this.modelChanged.fire(vscode.Uri.parse(uri)),
    );
    client.onNotification("onnx-lsp/reviewEdit", ({ uri, edit, title, answer }: Record<string, string>) => {
      void vscode.commands.executeCommand(REVIEW_EDIT, uri, edit, title, { answer });
    });
    client.onDidChangeState(({ newState }) => {
      const isRunning = newState === State.Running;
      this.status.show(isRunning ? "running" : newState === State.Starting ? "starting" : "stopped");
      void vscode.commands.executeCommand("setContext", "onnx.isServerRunning", isRunning);
      if (isRunning) {
        this.started.fire();
      }
    });
    return client;
  }
}
