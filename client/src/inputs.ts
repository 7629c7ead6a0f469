/** Asks on which inputs a model is to run. */

import * as vscode from "vscode";
import { asLabel } from "./commands";
import { fileItem, findFiles, nameOf } from "./models";

/** With neither, the server makes inputs up at sizes of its own choice. */
interface Inputs {
  inputs?: string;
  dims?: Record<string, number>;
}

type InputItem = vscode.QuickPickItem & { choose(): Inputs | Promise<Inputs | undefined> };

const SIZE = /^\s*(.*\S)\s*=\s*(\d+)\s*$/;
const MOST_LISTED_FILES = 200;

/** Offers a model's last inputs first, since one run tends to follow another. */
export class InputPicker {
  private readonly last = new Map<string, Inputs>();

  async pick(title: string, model: vscode.Uri): Promise<Inputs | undefined> {
    const last = this.last.get(model.toString());
    const files = await findFiles("**/*.{npz,NPZ}", MOST_LISTED_FILES);
    const defaultUri = vscode.Uri.joinPath(model, "..");
    const browse = async (options: vscode.OpenDialogOptions): Promise<Inputs | undefined> => {
      const [chosen] = (await vscode.window.showOpenDialog({ title, defaultUri, ...options })) ?? [];
      return chosen && { inputs: chosen.toString() };
    };
    const items: InputItem[] = [
      ...(last
        ? [{ label: "$(history) As last time", description: asLabel(describe(last)), choose: () => last }]
        : []),
      ...files.map((file) => ({ ...fileItem(file), choose: () => ({ inputs: file.toString() }) })),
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
  return inputs ? nameOf(vscode.Uri.parse(inputs)) : `made up ${sizesText(dims)}`.trim();
}
