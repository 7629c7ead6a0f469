import * as vscode from "vscode";
import type { Range } from "./preview/messages";
import { asLabel, plain, registerCommand, withProgress } from "./commands";
import { compareModels } from "./compare";
import { nameOf, sibling } from "./models";
import type { Scratch } from "./scratch";
import type { Server } from "./server";
import { isBackup, isTextModel } from "./textView";

export const REVIEW_EDIT = "onnx.reviewEdit";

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
type TabTest = (tab: vscode.Tab) => boolean;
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
    const isOwn = await showDiffs(scratch, model, review);
    let target: vscode.Uri | undefined;
    try {
      const outcome = await choose(model, review, isOwn);
      target = outcome === "copy" ? await askWhereToCopy(model) : outcome && model;
    } finally {
      // The edit opens tabs for the callers behind the diff. Closing it later would bring one of those forward.
      await vscode.window.tabGroups.close(allTabs().filter(isOwn));
    }
    if (target?.toString() === model.toString()) {
      await changeInPlace(server, model, review);
    } else if (target) {
      await saveCopy(server, model, review, target);
    }
  };
  registerCommand(context, REVIEW_EDIT, run);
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

/** Gives the test for the review's tabs, which the user may move or split, and VS Code makes anew. */
async function showDiffs(scratch: Scratch, model: vscode.Uri, review: Review): Promise<TabTest> {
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
  return ({ input }) => {
    // The tab of several diffs has no class in the stable API.
    const { textDiffs = [input] } = (input ?? {}) as { textDiffs?: unknown[] };
    return textDiffs.some(
      (diff) => diff instanceof vscode.TabInputTextDiff && diff.modified.toString() === own[1]?.toString(),
    );
  };
}

function itemsOf(model: vscode.Uri, { callers, leftAlone }: Review): Item[] {
  const names = callers.map(({ uri }) => nameOf(vscode.Uri.parse(uri))).join(", ");
  const copy: Item = { label: "Save a Copy…", outcome: "copy", description: names && "changes no code" };
  const inPlace: Item = {
    label: isTextModel(model) ? "Apply" : "Replace, Keeping a Backup",
    outcome: "in place",
    description: names && asLabel(`also changes ${names}`),
  };
  return [
    ...(isBackup(model) ? [copy] : isTextModel(model) ? [inPlace, copy] : [copy, inPlace]),
    { label: "left alone", kind: vscode.QuickPickItemKind.Separator },
    ...leftAlone.map(placeItem),
  ];
}

function placeItem(place: LeftAlone): Item & { place: LeftAlone } {
  return { label: `$(warning) ${asLabel(place.label)}`, detail: asLabel(place.reason), place };
}

/**
 * Unlike a notification, this stays up for as long as the user reads the diff. The two end together: when the
 * diff is closed, and on Escape, even while the diff has the focus.
 */
function choose(model: vscode.Uri, review: Review, isOwn: TabTest): Promise<Outcome | undefined> {
  const picker = vscode.window.createQuickPick<Item>();
  picker.title = [review.title, ...review.notes].join(". ");
  picker.placeholder = `Review the change to ${nameOf(model)} below, then choose. Escape discards it.`;
  picker.ignoreFocusOut = true;
  picker.items = itemsOf(model, review);
  const listener = vscode.window.tabGroups.onDidChangeTabs(
    ({ closed }) => closed.some(isOwn) && !allTabs().some(isOwn) && picker.hide(),
  );
  void vscode.commands.executeCommand("setContext", "onnx.isReviewing", true);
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
  }).finally(() => {
    vscode.Disposable.from(picker, listener).dispose();
    void vscode.commands.executeCommand("setContext", "onnx.isReviewing", false);
  });
}

function askWhereToCopy(model: vscode.Uri): Thenable<vscode.Uri | undefined> {
  const suffix = isTextModel(model) ? "onnxtxt" : "onnx";
  return vscode.window.showSaveDialog({
    defaultUri: sibling(model, `-fixed.${suffix}`),
    filters: { "ONNX model": [...new Set([suffix, "onnx"])] },
  });
}

async function saveCopy(
  server: Server,
  model: vscode.Uri,
  review: Review,
  target: vscode.Uri,
): Promise<void> {
  const kept = review.callers.length > 0 ? [`Your code still loads ${nameOf(model)}, and is unchanged.`] : [];
  void vscode.window.showInformationMessage(
    plain([(await save(server, model, review, target)).message, ...kept].join(" ")),
  );
}

async function save(
  server: Server,
  model: vscode.Uri,
  review: Review,
  target: vscode.Uri,
): Promise<{ message: string; backup: string | null }> {
  const args = [model.toString(), review.edit, target.toString()];
  const { notes, backup } = await withProgress(`Saving ${nameOf(target)}`, (token) =>
    server.command<{ notes: string[]; backup: string | null }>(
      "onnx-lsp.saveEdit",
      args,
      review.callers.length > 0 ? undefined : token,
    ),
  );
  return { message: [`Saved ${nameOf(target)}.`, ...notes].join(" "), backup };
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
  const { message, backup } = await save(server, model, review, model);
  for (const uri of wasClean) {
    await openAs(uri)?.save();
  }
  const unsaved = callers.filter((uri) => openAs(uri)?.isDirty).map(nameOf);
  const changed = [
    names && `Changed ${names}.`,
    unsaved.length > 0 && `Not saved yet: ${unsaved.join(", ")}.`,
  ];
  const compare = backup ? () => compareModels(vscode.Uri.parse(backup), model) : undefined;
  void report([message, ...changed].filter(Boolean).join(" "), review, compare);
}

function openAs(file: vscode.Uri): vscode.NotebookDocument | vscode.TextDocument | undefined {
  const { notebookDocuments, textDocuments } = vscode.workspace;
  return [...notebookDocuments, ...textDocuments].find(({ uri }) => uri.toString() === file.toString());
}

async function report(done: string, { leftAlone }: Review, compare?: () => Promise<void>): Promise<void> {
  if (leftAlone.length === 0) {
    const buttons = compare ? ["Compare with Backup"] : [];
    const chosen = await vscode.window.showInformationMessage(plain(done), ...buttons);
    return chosen ? compare?.() : undefined;
  }
  const left = `Left alone: ${leftAlone.map(({ label }) => label).join(", ")}.`;
  if (await vscode.window.showWarningMessage(plain(`${done} ${left}`), "Show")) {
    const picked = await vscode.window.showQuickPick(leftAlone.map(placeItem), { title: "Left alone" });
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
