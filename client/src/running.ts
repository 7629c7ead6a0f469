import * as vscode from "vscode";
import { plain, registerCommand, withProgress } from "./commands";
import { InputPicker } from "./inputs";
import { chooseModel, fileItem, findModels, nameOf, pickModel } from "./models";
import type { ShowGraph } from "./preview";
import type { Job, Options } from "./preview/messages";
import type { Server } from "./server";
import { TEXT_LANGUAGE } from "./textView";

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

  async function findDrift(original: vscode.Uri): Promise<void> {
    const title = `Choose the changed model to compare with ${nameOf(original)}`;
    const changed = await pickModel(title, (await findModels(original)).map(fileItem));
    if (changed) {
      await start("drift", `Find drift of ${nameOf(changed)}`, original, { candidate: changed.toString() });
    }
  }

  const register = (
    name: string,
    run: (model: vscode.Uri, keep?: string) => Promise<unknown>,
    question?: string,
  ): void =>
    registerCommand(context, name, async (clicked?: vscode.Uri, extras?: Extras) => {
      if (!vscode.workspace.isTrusted) {
        throw new Error("Models are not run in Restricted Mode. Trust this workspace first.");
      }
      const model = await chooseModel(clicked, question);
      return model && run(model, extras?.keep);
    });
  register("onnx.run", (model, keep) => start("run", `Run ${nameOf(model)}`, model, { keep }));
  register("onnx.profile", (model) => start("profile", `Profile ${nameOf(model)}`, model));
  register("onnx.findDrift", findDrift, "Choose the original model");
}
