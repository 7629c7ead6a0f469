import * as vscode from "vscode";
import type { Range } from "./preview/messages";
import { asLabel, plain, registerCommand, withProgress } from "./commands";
import { nameOf, sibling } from "./models";
import type { Scratch } from "./scratch";
import type { Server } from "./server";
import { isTextModel } from "./textView";

/** What an edit needs from the user. The server may already have the answer, from a rename box. */
export interface Question {
  kind?: string;
  prompt?: string;
  value?: string;
  answer?: string;
}

interface Sides {
  before: string;
  after: string;
}

interface LeftAlone {
  location: { uri: string; range: Range };
  label: string;
  reason: string;
}

interface Review extends Sides {
  edit: string;
  title: string;
  notes: string[];
  callers: (Sides & { uri: string })[];
  leftAlone: LeftAlone[];
}

type Outcome = "in place" | "copy";
type Item = vscode.QuickPickItem & { outcome?: Outcome; place?: LeftAlone };

/** An edit is shown as a diff of the model's text and of its callers. Nothing changes until the user chooses. */
export function registerReview(context: vscode.ExtensionContext, server: Server, scratch: Scratch): void {
  const run = async (uri: string, edit: string, title: string, question?: Question): Promise<void> => {
    const model = vscode.Uri.parse(uri);
    const answer = question && (question.answer ?? (await ask(title, question)));
    if (question && answer === undefined) {
      return;
    }
    const review = await withProgress(title, (token) =>
      server.command<Review>("onnx-lsp.previewEdit", [uri, edit, answer ?? null], token),
    );
    const tab = await showDiffs(scratch, model, review);
    try {
      const outcome = await choose(model, review);
      if (outcome === "copy") {
        await saveCopy(server, model, review);
      } else if (outcome) {
        await changeInPlace(server, model, review);
      }
    } finally {
      await vscode.window.tabGroups.close(allTabs().filter((open) => open === tab));
    }
  };
  registerCommand(context, "onnx.reviewEdit", run);
}

/** The graph's panel may take the focus back just after its button has asked, which must not end the question. */
function ask(title: string, { prompt = "", value }: Question): Thenable<string | undefined> {
  return vscode.window.showInputBox({
    title: title.replace(/…$/, ""),
    prompt: plain(prompt),
    value,
    ignoreFocusOut: true,
  });
}

function allTabs(): vscode.Tab[] {
  return vscode.window.tabGroups.all.flatMap(({ tabs }) => tabs);
}

async function showDiffs(
  scratch: Scratch,
  model: vscode.Uri,
  review: Review,
): Promise<vscode.Tab | undefined> {
  const sides = (name: string, { before, after }: Sides): vscode.Uri[] =>
    [before, after].map((content) => scratch.add(name, content));
  const name = nameOf(model);
  const own = sides(isTextModel(model) ? name : `${name}.onnxtxt`, review);
  const title = `${name}: ${review.title}`;
  if (review.callers.length === 0) {
    await vscode.commands.executeCommand("vscode.diff", ...own, title);
  } else {
    const callers = review.callers.map((caller) => {
      const uri = vscode.Uri.parse(caller.uri);
      return [uri, ...sides(vscode.workspace.asRelativePath(uri), caller)];
    });
    await vscode.commands.executeCommand("vscode.changes", title, [[model, ...own], ...callers]);
  }
  return allTabs().find(({ isActive, label }) => isActive && label.startsWith(title));
}

function itemsOf(model: vscode.Uri, { callers, leftAlone }: Review): Item[] {
  const names = callers.map(({ uri }) => nameOf(vscode.Uri.parse(uri))).join(", ");
  const copy: Item = { label: "Save a Copy…", outcome: "copy", description: names && "changes no code" };
  const inPlace: Item = {
    label: isTextModel(model) ? "Apply" : "Replace, Keeping a Backup",
    outcome: "in place",
    description: names && asLabel(`also changes ${names}`),
  };
  const places = leftAlone.map((place) => ({
    label: `$(warning) ${asLabel(place.label)}`,
    detail: asLabel(place.reason),
    place,
  }));
  return [
    ...(isTextModel(model) ? [inPlace, copy] : [copy, inPlace]),
    { label: "left alone", kind: vscode.QuickPickItemKind.Separator },
    ...places,
  ];
}

/** Unlike a notification, this stays up for as long as the user reads the diff. */
function choose(model: vscode.Uri, review: Review): Promise<Outcome | undefined> {
  const picker = vscode.window.createQuickPick<Item>();
  picker.title = [review.title, ...review.notes].join(". ");
  picker.placeholder = `Review the change to ${nameOf(model)} below, then choose. Escape discards it.`;
  picker.ignoreFocusOut = true;
  picker.items = itemsOf(model, review);
  return new Promise<Outcome | undefined>((resolve) => {
    picker.onDidHide(() => resolve(undefined));
    picker.onDidAccept(() => {
      const { outcome, place } = picker.selectedItems[0] ?? {};
      if (outcome) {
        resolve(outcome);
      } else if (place) {
        void reveal(place, vscode.ViewColumn.Beside);
      }
    });
    picker.show();
  }).finally(() => void picker.dispose());
}

async function saveCopy(server: Server, model: vscode.Uri, review: Review): Promise<void> {
  const suffix = isTextModel(model) ? "onnxtxt" : "onnx";
  const target = await vscode.window.showSaveDialog({
    defaultUri: sibling(model, `-fixed.${suffix}`),
    filters: { "ONNX model": [...new Set([suffix, "onnx"])] },
  });
  if (target?.toString() === model.toString()) {
    await changeInPlace(server, model, review);
  } else if (target) {
    const kept =
      review.callers.length > 0 ? [`Your code still loads ${nameOf(model)}, and is unchanged.`] : [];
    void vscode.window.showInformationMessage(
      plain([await save(server, model, review, target), ...kept].join(" ")),
    );
  }
}

async function save(server: Server, model: vscode.Uri, review: Review, target: vscode.Uri): Promise<string> {
  const args = [model.toString(), review.edit, target.toString()];
  const { notes } = await withProgress(`Saving ${nameOf(target)}`, (token) =>
    server.command<{ notes: string[] }>(
      "onnx-lsp.saveEdit",
      args,
      review.callers.length > 0 ? undefined : token,
    ),
  );
  return [`Saved ${nameOf(target)}.`, ...notes].join(" ");
}

async function changeInPlace(server: Server, model: vscode.Uri, review: Review): Promise<void> {
  const callers = review.callers.map(({ uri }) => vscode.Uri.parse(uri));
  const names = callers.map(nameOf).join(", ");
  if (isTextModel(model)) {
    await server.command("onnx-lsp.editText", [model.toString(), review.edit]);
    void report(`Changed ${nameOf(model)}${names && `, ${names}`}.`, review);
    return;
  }
  // The model is written at once, so its callers are too, unless that would save other edits with them.
  const wasClean = callers.filter((uri) => !openAs(uri)?.isDirty);
  const saved = await save(server, model, review, model);
  for (const uri of wasClean) {
    await openAs(uri)?.save();
  }
  const unsaved = callers.filter((uri) => openAs(uri)?.isDirty).map(nameOf);
  const changed = [
    names && `Changed ${names}.`,
    unsaved.length > 0 && `Not saved yet: ${unsaved.join(", ")}.`,
  ];
  void report([saved, ...changed].filter(Boolean).join(" "), review);
}

function openAs(file: vscode.Uri): vscode.NotebookDocument | vscode.TextDocument | undefined {
  const { notebookDocuments, textDocuments } = vscode.workspace;
  return [...notebookDocuments, ...textDocuments].find(({ uri }) => uri.toString() === file.toString());
}

async function report(done: string, { leftAlone }: Review): Promise<void> {
  if (leftAlone.length === 0) {
    await vscode.window.showInformationMessage(plain(done));
    return;
  }
  const left = `Left alone: ${leftAlone.map(({ label }) => label).join(", ")}.`;
  if (await vscode.window.showWarningMessage(plain(`${done} ${left}`), "Show")) {
    const items = leftAlone.map((place) => ({
      label: asLabel(place.label),
      detail: asLabel(place.reason),
      place,
    }));
    const picked = await vscode.window.showQuickPick(items, { title: "Left alone" });
    await (picked && reveal(picked.place));
  }
}

async function reveal({ location }: LeftAlone, viewColumn?: vscode.ViewColumn): Promise<void> {
  const { start, end } = location.range;
  const selection = new vscode.Range(start.line, start.character, end.line, end.character);
  await vscode.commands.executeCommand("vscode.open", vscode.Uri.parse(location.uri), {
    selection,
    viewColumn,
  });
}
