import type { Part } from "../src/preview/messages";
import { element } from "./dom";
import type { Stage } from "./stage";

const REST_MS = 250;
const OFFSET = 14;

/** Says what the mouse rests on: an edge's tensors with their shapes, or a box's whole name and its faults. */
export class Hover {
  readonly element = Object.assign(element("div", "hover"), { role: "tooltip", hidden: true });
  private part: Part | undefined;
  private timer: number | undefined;

  constructor(private readonly stage: Stage) {
    stage.element.addEventListener("pointermove", (event) => this.onMove(event));
    stage.element.addEventListener("pointerleave", () => this.hide());
    stage.element.addEventListener("pointerdown", () => this.hide());
  }

  hide(): void {
    clearTimeout(this.timer);
    this.element.hidden = true;
  }

  private onMove(event: PointerEvent): void {
    const target = event.target as Element;
    const part = event.buttons || target.closest(".toggle") ? undefined : this.stage.picture?.partAt(target);
    if (part === this.part && !this.element.hidden) {
      return;
    }
    this.hide();
    this.part = part;
    // The mouse is nearly always inside some frame, so only a frame's title speaks.
    if (part && (part.kind !== "open" || target.matches("text"))) {
      this.timer = setTimeout(() => this.show(part, event), REST_MS);
    }
  }

  private show({ id }: Part, { clientX, clientY }: PointerEvent): void {
    this.element.textContent = this.stage.picture?.tooltipOf(id) ?? "";
    this.element.hidden = !this.element.textContent;
    const { width, height } = this.element.getBoundingClientRect();
    const x = Math.min(clientX + OFFSET, innerWidth - width - OFFSET);
    const y = clientY + OFFSET + height > innerHeight ? clientY - OFFSET - height : clientY + OFFSET;
    this.element.style.translate = `${Math.max(0, x)}px ${Math.max(0, y)}px`;
  }
}
