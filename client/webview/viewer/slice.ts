import type { Axes } from "../../src/viewer/messages";
import type { Pair } from "./cells";

export interface SliceState {
  shape: number[];
  axes: Axes;
  /** The chosen element. Its indices on the other axes choose the slice. */
  index: number[];
}

/** Which two axes of a tensor are in view, and which element is chosen. */
export class Slice {
  readonly axes: Axes;
  readonly index: number[];

  /** What still fits of an earlier slice is kept. */
  constructor(
    readonly shape: number[],
    earlier?: SliceState,
  ) {
    const kept = earlier?.shape.length === shape.length ? earlier : undefined;
    this.axes = kept ? [...kept.axes] : firstAxes(shape);
    this.index = shape.map((size, axis) => clamp(kept?.index[axis] ?? 0, size - 1));
  }

  /** How many rows and columns there are. */
  get sizes(): Pair {
    return this.axes.map((axis) => this.shape[axis ?? -1] ?? 1) as Pair;
  }

  /** The row and the column of the chosen element. */
  get cursor(): Pair {
    return this.axes.map((axis) => this.index[axis ?? -1] ?? 0) as Pair;
  }

  set cursor(cell: Pair) {
    this.indexOf(cell).forEach((at, axis) => this.setIndex(axis, at));
  }

  setIndex(axis: number, at: number): void {
    this.index[axis] = clamp(Math.round(at), (this.shape[axis] ?? 1) - 1);
  }

  /** `side` is 0 for the rows and 1 for the columns. Taking the other side's axis swaps the two. */
  setAxis(side: 0 | 1, axis: number | null): void {
    const other = side ? 0 : 1;
    if (this.axes[other] === axis) {
      this.axes[other] = this.axes[side];
    }
    this.axes[side] = axis;
  }

  indexOf([row, column]: Pair): number[] {
    return this.index.map((at, axis) => (axis === this.axes[0] ? row : axis === this.axes[1] ? column : at));
  }
}

export function clamp(value: number, most: number): number {
  return Math.max(0, Math.min(value, most));
}

/** The last two axes, passing over those that have a single entry. */
function firstAxes(shape: number[]): Axes {
  const isLong = (axis: number): number => Number(shape[axis] !== 1);
  const chosen = [...shape.keys()].sort((a, b) => isLong(a) - isLong(b)).slice(-2);
  const [rows = null, columns = null] = chosen.sort((a, b) => a - b);
  // A single row would leave the page empty.
  return shape[rows ?? -1] === 1 && columns !== null ? [columns, rows] : [rows, columns];
}
