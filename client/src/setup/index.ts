import { readdirSync } from "node:fs";
import * as path from "node:path";
import * as vscode from "vscode";
import { plain, withProgress } from "../commands";
import { hasSignOfOnnx } from "../languages";
import { activeModel, MODEL_GLOB, SKIPPED_GLOB } from "../models";
import { modelUriOf } from "../textView";
import { configuredPythons, findPythons, interpreterSetting, onPath } from "./candidates";
import { PrivateEnvironment, type Installed } from "./environment";
import { isSuitableServer, PythonError } from "./python";

export interface Launch {
  command: string;
  args: string[];
}

/** What each button of a message does. */
type Actions = Record<string, () => unknown>;

const CHOOSE_PYTHON: Actions = { "Choose Python": openInterpreterSetting };

/** Opens the tab of Settings whose value counts. In a remote session, the User tab lacks the key. */
function openInterpreterSetting(): Thenable<unknown> {
  const query = "onnx-lsp.interpreter";
  const isOfWorkspace = vscode.workspace.getConfiguration().inspect(query)?.workspaceValue !== undefined;
  const tab = isOfWorkspace ? "Workspace" : vscode.env.remoteName ? "Remote" : "";
  return vscode.commands.executeCommand(`workbench.action.open${tab}Settings`, { query });
}

export function isAboutOnnx(document: vscode.TextDocument): boolean {
  return modelUriOf(document.uri) !== undefined || hasSignOfOnnx(document);
}

export async function usesOnnx(): Promise<boolean> {
  return (
    activeModel() !== undefined ||
    vscode.workspace.textDocuments.some(isAboutOnnx) ||
    (await vscode.workspace.findFiles(MODEL_GLOB, SKIPPED_GLOB, 1)).length > 0
  );
}

/** Finds a server, or installs one, and tells the user how that went. */
export class SetUp {
  private isInstalling = false;
  /** The value of the setting that was last said to name no Python. */
  private missingInterpreter: string | undefined;
  private readonly unanswered = new Set<Thenable<unknown>>();

  constructor(
    private readonly context: vscode.ExtensionContext,
    private readonly log: vscode.LogOutputChannel,
    private readonly onChange: (state: "installing" | "installed" | "failed") => Promise<void> | void,
  ) {}

  /** The configured interpreter's server, else the private environment's, else one on PATH. */
  async locateServer(): Promise<Launch | undefined> {
    const { version } = this.context.extension.packageJSON as { version: string };
    const own = await this.environment().python();
    const launches = [
      // -P keeps the current folder off the module path.
      ...configuredPythons().map((command) => ({ command, args: ["-P", "-m", "lsp_server"] })),
      // Ours is asked too: it loses its packages when the Python that it was made from is upgraded.
      ...(own ? [{ command: own, args: ["-I", "-m", "lsp_server"] }] : []),
      ...onPath(["onnx-lsp"]).map((command) => ({ command, args: [] })),
    ];
    for (const launch of launches) {
      if (await isSuitableServer(launch.command, launch.args, version, this.context.extensionPath)) {
        return launch;
      }
      this.log.info(`${launch.command} does not give onnx-lsp ${version} or newer`);
    }
    return undefined;
  }

  async warnOfMissingInterpreter(): Promise<void> {
    const setting = interpreterSetting();
    const isMissing = setting !== "" && configuredPythons().length === 0 && (await usesOnnx());
    const isNews = isMissing && setting !== this.missingInterpreter;
    this.missingInterpreter = isMissing ? setting : undefined;
    if (isNews) {
      const allowed = vscode.workspace.isTrusted ? "" : " that Restricted Mode allows";
      const message = `There is no Python${allowed} at "${setting}", so the setting onnx-lsp.interpreter is ignored.`;
      void this.ask(vscode.window.showWarningMessage, message, CHOOSE_PYTHON);
    }
  }

  offer(): void {
    const message =
      "Set up the ONNX language server? It downloads onnx and NumPy into a private environment, " +
      "and leaves your own Python environments as they are.";
    if (!this.isInstalling) {
      void this.ask(vscode.window.showWarningMessage, message, { "Set Up": () => this.install() });
    }
  }

  /** VS Code cannot take back one message. This puts all toasts away, and the bell keeps them. */
  async clearMessages(): Promise<void> {
    if (this.unanswered.size > 0 && !this.isInstalling) {
      this.unanswered.clear();
      await vscode.commands.executeCommand("notifications.hideToasts");
    }
  }

  /** Builds the private environment. `chosen` is a Python of the workspace that the user has agreed to. */
  async install(chosen?: string): Promise<void> {
    if (this.isInstalling) {
      return;
    }
    const cleared = this.clearMessages();
    this.isInstalling = true;
    let withheld: string | undefined;
    let installed: Installed;
    try {
      await Promise.all([cleared, this.onChange("installing")]);
      installed = await withProgress("Setting up the ONNX language server", async (token, report) => {
        const abort = new AbortController();
        token.onCancellationRequested(() => abort.abort());
        report("looking for Python");
        const found = await findPythons(this.log);
        withheld = chosen ? undefined : found.withheld;
        const pythons = chosen ? [chosen] : found.allowed;
        const log = (text: string): void => this.log.info(text);
        return this.environment().install(pythons, { signal: abort.signal, report, log });
      });
    } catch (error) {
      await this.onChange("failed");
      if (!(error instanceof vscode.CancellationError)) {
        this.showFailure(error as Error, withheld);
      }
      return;
    } finally {
      this.isInstalling = false;
    }
    await this.onChange("installed");
    this.showSuccess(installed);
  }

  private showSuccess({ builtWith, canRunModels }: Installed): void {
    const message = `The ONNX language server is set up${builtWith ? `, in a private environment made from ${builtWith}` : " already"}.`;
    if (canRunModels) {
      // Without a button, VS Code shows only the first line.
      void vscode.window
        .showInformationMessage(plain(message), "Show Log")
        .then((pressed) => pressed && this.log.show());
    } else {
      const lack = "It checks models but cannot run them, since onnxruntime could not be installed.";
      const actions = { "Try Again": () => this.install(), "Show Log": () => this.log.show() };
      void this.ask(vscode.window.showWarningMessage, `${message} ${lack}`, actions);
    }
  }

  private showFailure(error: Error, withheld: string | undefined): void {
    const showLog = { "Show Log": () => this.log.show() };
    if (error instanceof PythonError && withheld) {
      this.log.warn(error.message);
      const question =
        `Set up the ONNX language server with this workspace's Python, ${vscode.workspace.asRelativePath(withheld)}? ` +
        "No other would do. It runs only if you agree, and nothing is installed into it.";
      const actions = { "Use It": () => this.install(withheld), ...CHOOSE_PYTHON, ...showLog };
      void this.ask(vscode.window.showWarningMessage, question, actions);
    } else {
      const remedy = error instanceof PythonError ? CHOOSE_PYTHON : {};
      const actions = { "Try Again": () => this.install(), ...remedy, ...showLog };
      void this.ask(vscode.window.showErrorMessage, error.message, actions);
    }
  }

  private async ask(
    show: (message: string, ...buttons: string[]) => Thenable<string | undefined>,
    message: string,
    actions: Actions,
  ): Promise<void> {
    this.log.warn(message);
    const answer = show(plain(message), ...Object.keys(actions));
    this.unanswered.add(answer);
    const button = await answer;
    this.unanswered.delete(answer);
    await actions[button ?? ""]?.();
  }

  private environment(): PrivateEnvironment {
    const bundled = (name = ""): string => this.context.asAbsolutePath(path.join("bundled", name));
    const wheel = readdirSync(bundled()).find((name) => name.endsWith(".whl"));
    return new PrivateEnvironment(
      this.context.globalStorageUri.fsPath,
      bundled(wheel),
      bundled("constraints.txt"),
    );
  }
}
