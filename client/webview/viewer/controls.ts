import { element, fill, iconButton } from "../dom";
import type { Slice } from "./slice";

/** The choice of the two axes, the index of the chosen element, and its exact value. */
export class SliceControls {
  readonly element = element("div", "controls");
  readonly value = Object.assign(element("output", "value"), { ariaLabel: "Value" });
  private updates: (() => void)[] = [];

  constructor(private readonly onChange: () => void) {}

  show(slice: Slice): void {
    this.updates = [];
    const swap = iconButton("arrow-swap", "Swap rows and columns", () => {
      slice.setAxis(0, slice.axes[1]);
      this.onChange();
    });
    const axes = [this.axisChoice(slice, 0, "Rows"), swap, this.axisChoice(slice, 1, "Columns")];
    const indices = slice.shape.map((size, axis) => this.indexField(slice, axis, size));
    const name = element("span", "detail", indices.length > 0 ? "Index" : "Value");
    fill(
      this.element,
      slice.shape.length > 1 && element("div", "group", ...axes),
      element("div", "group chosen", name, ...indices, indices.length > 0 && "=", this.value),
    );
    this.update();
  }

  update(): void {
    this.updates.forEach((update) => update());
  }

  private axisChoice(slice: Slice, side: 0 | 1, title: string): HTMLElement {
    const options = slice.shape.map((size, axis) => new Option(`axis ${axis} (${size.toLocaleString()})`));
    const choice = Object.assign(element("select", "", ...options), { ariaLabel: title });
    choice.onchange = () => {
      slice.setAxis(side, choice.selectedIndex);
      this.onChange();
    };
    this.updates.push(() => (choice.selectedIndex = slice.axes[side] ?? 0));
    return element("label", "group", element("span", "detail", title), choice);
  }

  private indexField(slice: Slice, axis: number, size: number): HTMLElement {
    const field = Object.assign(element("input", ""), { type: "number", min: "0", max: String(size - 1) });
    field.ariaLabel = `Index on axis ${axis}`;
    field.disabled = size === 1;
    field.style.width = `calc(${field.max.length}ch + 28px)`;
    field.onchange = () => {
      const at = field.valueAsNumber || 0;
      // As in NumPy, a negative index counts from the end.
      slice.setIndex(axis, at < 0 ? size + at : at);
      this.onChange();
    };
    this.updates.push(() => {
      const role = ["the row", "the column"][slice.axes.indexOf(axis)] ?? "the slice";
      field.value = String(slice.index[axis]);
      field.title = `Axis ${axis}, from 0 to ${field.max}. It chooses ${role}.`;
      field.classList.toggle("slicing", size > 1 && !slice.axes.includes(axis));
    });
    return field;
  }
}
