import * as path from "node:path";
import * as vscode from "vscode";
import { plain, registerCommand, withProgress } from "./commands";
import { browseForModel, chooseModel, findModels, modelItem, nameOf, SKIPPED_GLOB } from "./models";
import type { ShowGraph } from "./preview";
import type { Job, Options } from "./preview/messages";
import type { Server } from "./server";
import { TEXT_LANGUAGE } from "./textView";

/** With neither, the server makes inputs up at sizes of its own choice. */
interface Inputs {
  inputs?: string;
  dims?: Record<string, number>;
}

interface Extras {
  candidate?: string;
  /** The tensor that a viewer waits for. */
  keep?: string;
}

interface Outcome {
  message: string;
  is_bad: boolean;
  /** The drawing options that show the results. */
  options: Options;
}

type InputItem = vscode.QuickPickItem & { choose(): Inputs | Promise<Inputs | undefined> };

const SIZE = /^\s*(.*\S)\s*=\s*(\d+)\s*$/;
const SHOW_GRAPH = "Show in Graph";

export function registerRunning(
  context: vscode.ExtensionContext,
  server: Server,
  showGraph: ShowGraph,
): void {
  const picker = new InputPicker();

  async function start(job: Job, title: string, model: vscode.Uri, extras: Extras = {}): Promise<void> {
    const inputs = await picker.pick(`${title}: choose the inputs`, model);
    if (!inputs) {
      return;
    }
    const args = [model.toString(), { ...inputs, ...extras }];
    const { message, is_bad, options } = await withProgress(title, (token, report) =>
      server.command<Outcome>(`onnx-lsp.${job}`, args, token, report),
    );
    // The text shows a run's values by itself, and needs its width for them.
    const staysInText =
      job === "run" && vscode.window.activeTextEditor?.document.languageId === TEXT_LANGUAGE;
    if (!staysInText && extras.keep === undefined) {
      return showGraph(model, options);
    }
    const tell = is_bad ? vscode.window.showWarningMessage : vscode.window.showInformationMessage;
    void tell(plain(message), SHOW_GRAPH).then((choice) => choice && showGraph(model, options));
  }

  const register = (name: string, run: (model: vscode.Uri, keep?: string) => Promise<unknown>): void =>
    registerCommand(context, name, async (clicked?: vscode.Uri, extras?: Extras) => {
      if (!vscode.workspace.isTrusted) {
        throw new Error("Models are not run in Restricted Mode. Trust this workspace first.");
      }
      const model = await chooseModel(clicked);
      return model && run(model, extras?.keep);
    });
  register("onnx.run", (model, keep) => start("run", `Run ${nameOf(model)}`, model, { keep }));
  register("onnx.profile", (model) => start("profile", `Profile ${nameOf(model)}`, model));
  register("onnx.findDrift", async (model) => {
    const candidate = await pickCandidate(model);
    return (
      candidate &&
      start("drift", `Find drift of ${nameOf(candidate)}`, model, { candidate: candidate.toString() })
    );
  });
}

async function pickCandidate(reference: vscode.Uri): Promise<vscode.Uri | undefined> {
  const title = `Choose the changed model to compare with ${nameOf(reference)}`;
  const others = (await findModels()).filter((uri) => uri.toString() !== reference.toString());
  const items: (vscode.QuickPickItem & { uri?: vscode.Uri })[] = [
    ...others.map(modelItem),
    { label: "$(folder-opened) Browse…" },
  ];
  const picked = await vscode.window.showQuickPick(items, {
    title,
    matchOnDescription: true,
    ignoreFocusOut: true,
  });
  return picked && (picked.uri ?? browseForModel(title));
}

/** Offers a model's last inputs first, since one run tends to follow another. */
class InputPicker {
  private readonly last = new Map<string, Inputs>();

  async pick(title: string, model: vscode.Uri): Promise<Inputs | undefined> {
    const last = this.last.get(model.toString());
    const files = await vscode.workspace.findFiles("**/*.{npz,NPZ}", SKIPPED_GLOB, 200);
    files.sort((a, b) => a.path.localeCompare(b.path));
    const defaultUri = vscode.Uri.joinPath(model, "..");
    const browse = async (options: vscode.OpenDialogOptions): Promise<Inputs | undefined> => {
      const [chosen] = (await vscode.window.showOpenDialog({ title, defaultUri, ...options })) ?? [];
      return chosen && { inputs: chosen.toString() };
    };
    const items: InputItem[] = [
      ...(last
        ? [{ label: "$(history) As last time", description: describe(last), choose: () => last }]
        : []),
      ...files.map((file) => ({ ...modelItem(file), choose: () => ({ inputs: file.toString() }) })),
      {
        label: "$(wand) Made up",
        description: "random numbers, which may mislead",
        choose: () => ({}),
      },
      { label: "$(wand) Made up, at sizes…", choose: () => askForSizes(title, last?.dims) },
      { label: "$(file) Another .npz file…", choose: () => browse({ filters: { "NumPy arrays": ["npz"] } }) },
      {
        label: "$(folder-opened) A folder of test data…",
        choose: () => browse({ canSelectFiles: false, canSelectFolders: true }),
      },
    ];
    const chosen = await (
      await vscode.window.showQuickPick(items, { title, matchOnDescription: true, ignoreFocusOut: true })
    )?.choose();
    if (chosen) {
      this.last.set(model.toString(), chosen);
    }
    return chosen;
  }
}

async function askForSizes(title: string, last?: Inputs["dims"]): Promise<Inputs | undefined> {
  const entries = (text: string) =>
    text
      .split(",")
      .filter((entry) => entry.trim())
      .map((entry) => SIZE.exec(entry));
  const typed = await vscode.window.showInputBox({
    title,
    ignoreFocusOut: true,
    value: sizesText(last),
    prompt: "Sizes for the named dims of the inputs",
    placeHolder: "batch=8, seq=128",
    validateInput: (text) => (entries(text).includes(null) ? "Write NAME=N, with commas between" : undefined),
  });
  if (typed === undefined) {
    return undefined;
  }
  return { dims: Object.fromEntries(entries(typed).map((match) => [match?.[1] ?? "", Number(match?.[2])])) };
}

function sizesText(dims: Inputs["dims"] = {}): string {
  return Object.entries(dims)
    .map((entry) => entry.join("="))
    .join(", ");
}

function describe({ inputs, dims }: Inputs): string {
  return inputs ? path.posix.basename(vscode.Uri.parse(inputs).path) : `made up ${sizesText(dims)}`.trim();
}
