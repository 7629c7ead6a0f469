import { button, element, fill, icon, iconButton } from "./dom";

/** Most views are ready sooner than this, and a message that flashes by only distracts. */
const PATIENCE_MS = 400;

/** The message that floats over the picture: progress, a notice or an error. */
export class Status {
  readonly element = Object.assign(element("div", "status"), { role: "status", hidden: true });
  private timer: number | undefined;
  private progress: Node[] = [];

  /** Says what is going on, once it has gone on for a while. */
  busy(text: string, onCancel: () => void): void {
    this.progress = [
      icon("loading spinning"),
      element("span", "", text),
      button("plain", onCancel, "Cancel"),
    ];
    if (this.element.dataset.kind === "busy" && !this.element.hidden) {
      this.show("busy", this.progress);
    }
    this.timer ??= setTimeout(() => this.show("busy", this.progress), PATIENCE_MS);
  }

  /** Replaces the progress. An empty text clears the status. */
  tell(kind: "info" | "error", text: string, onAction?: () => void, label = "Try again"): void {
    clearTimeout(this.timer);
    this.timer = undefined;
    const action = onAction
      ? button("plain", onAction, label)
      : iconButton("close", "Dismiss", () => (this.element.hidden = true));
    this.show(kind, [icon(kind), element("span", "", text), action]);
    this.element.hidden = !text;
  }

  private show(kind: string, children: Node[]): void {
    fill(this.element, ...children);
    this.element.dataset.kind = kind;
    this.element.hidden = false;
  }
}
