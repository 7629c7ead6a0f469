import type { Cells, CellsRequest } from "../../src/viewer/messages";

export type Pair = [number, number];

/** The elements of a rectangle that the server has sent. */
export class Block {
  readonly numbers: Float64Array;
  readonly start: Pair;
  /** Equal for two requests that differ only in their rectangle. */
  private readonly slice: string;

  constructor(
    request: CellsRequest,
    readonly cells: Cells,
  ) {
    const text = atob(cells.numbers);
    const bytes = new Uint8Array(text.length);
    for (let at = 0; at < bytes.length; at++) {
      bytes[at] = text.charCodeAt(at);
    }
    this.numbers = new Float64Array(bytes.buffer);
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

/** Asks one question at a time. Of those that come up meanwhile, only the last is asked. */
export class LatestOnly {
  private next: (() => Promise<void>) | undefined;
  private isBusy = false;

  run(work: () => Promise<void>): void {
    this.next = work;
    if (!this.isBusy) {
      [this.next, this.isBusy] = [undefined, true];
      void work().finally(() => {
        this.isBusy = false;
        return this.next && this.run(this.next);
      });
    }
  }
}

function startOf({ corner, axes }: CellsRequest): Pair {
  return axes.map((axis) => corner[axis ?? -1] ?? 0) as Pair;
}

function sliceOf({ corner, axes, has_texts }: CellsRequest): string {
  return JSON.stringify([corner.map((at, axis) => (axes.includes(axis) ? 0 : at)), axes, has_texts]);
}
