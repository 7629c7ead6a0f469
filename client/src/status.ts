import * as vscode from "vscode";

const LOOKS = {
  starting: { icon: "loading~spin", says: "is starting", command: "onnx.showLog" },
  installing: { icon: "loading~spin", says: "is being set up", command: "onnx.showLog" },
  running: { icon: "check", says: "is running", command: "onnx.showLog" },
  missing: { icon: "cloud-download", says: "is not set up yet", command: "onnx.setUpServer" },
  stopped: { icon: "warning", says: "has stopped", command: "onnx.restartServer" },
};

type State = keyof typeof LOOKS;

/** The status bar item. A click does the most useful thing for the state that it shows. */
export class Status implements vscode.Disposable {
  private readonly item = vscode.window.createStatusBarItem("onnx.status", vscode.StatusBarAlignment.Right);
  private state: State | undefined;
  private isInstalling = false;

  show(state: State): void {
    this.state = state;
    this.draw();
  }

  hide(): void {
    this.state = undefined;
    this.draw();
  }

  /** An installation covers the server's state for as long as it lasts. */
  showInstalling(isInstalling: boolean): void {
    this.isInstalling = isInstalling;
    this.draw();
  }

  dispose(): void {
    this.item.dispose();
  }

  private draw(): void {
    const state = this.isInstalling ? "installing" : this.state;
    if (!state) {
      this.item.hide();
      return;
    }
    const { icon, says, command } = LOOKS[state];
    const tooltip = new vscode.MarkdownString(
      `The ONNX language server ${says}.\n\n[Restart](command:onnx.restartServer) · ` +
        `[Show Log](command:onnx.showLog) · [Set Up](command:onnx.setUpServer)`,
    );
    tooltip.isTrusted = { enabledCommands: ["onnx.restartServer", "onnx.showLog", "onnx.setUpServer"] };
    this.item.name = "ONNX Language Server";
    this.item.text = `$(${icon}) ${state === "missing" ? "Set Up " : ""}ONNX`;
    this.item.tooltip = tooltip;
    this.item.command = command;
    this.item.backgroundColor =
      state === "stopped" || state === "missing"
        ? new vscode.ThemeColor("statusBarItem.warningBackground")
        : undefined;
    this.item.show();
  }
}
