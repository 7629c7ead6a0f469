import type { Cells, CellsRequest } from "../../src/viewer/messages";

export type Pair = [number, number];

/** The elements of a rectangle that the server has sent. */
export class Block {
  readonly start: Pair;
  /** Equal for two requests that differ only in their rectangle. */
  private readonly slice: string;

  constructor(
    request: CellsRequest,
    readonly cells: Cells,
  ) {
    this.start = startOf(request);
    this.slice = sliceOf(request);
  }

  isOfSlice(request: CellsRequest): boolean {
    return this.slice === sliceOf(request);
  }

  covers(request: CellsRequest): boolean {
    const [[row, column], [rows, columns]] = [startOf(request), request.counts];
    const hasEnds = this.placeOf(row, column) >= 0 && this.placeOf(row + rows - 1, column + columns - 1) >= 0;
    return hasEnds && this.isOfSlice(request);
  }

  /** Where an element is among the numbers and the texts, or -1. */
  placeOf(row: number, column: number): number {
    const [down, across, { rows, columns }] = [row - this.start[0], column - this.start[1], this.cells];
    return down >= 0 && down < rows && across >= 0 && across < columns ? down * columns + across : -1;
  }
}

function startOf({ corner, axes }: CellsRequest): Pair {
  return axes.map((axis) => corner[axis ?? -1] ?? 0) as Pair;
}

function sliceOf({ corner, axes, has_texts }: CellsRequest): string {
  return JSON.stringify([corner.map((at, axis) => (axes.includes(axis) ? 0 : at)), axes, has_texts]);
}
