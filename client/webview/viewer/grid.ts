import type { Cells, CellsRequest } from "../../src/viewer/messages";
import { element, fill } from "../dom";
import { Block, type Pair } from "./cells";
import { colourOf, type Span, spanOf } from "./colouring";
import { LatestOnly } from "./latest";
import { Scrollbar } from "./scrollbar";
import { clamp, Slice } from "./slice";

const SIDES = [0, 1] as const;
const ROW_PIXELS = 22;
const PADDING_PIXELS = 14;
const BAR_PIXELS = 12;
const LARGEST_HEAT_PIXELS = 48;
const MOST_HEAT_CELLS = 200_000;
/** The rows and columns that are fetched beyond each edge, so that a small scroll shows no blanks. */
const MARGINS: Pair = [8, 2];
const TINT = 0.5;

/** Gives nothing when the cells cannot be had. */
export type Fetch = (request: CellsRequest) => Promise<Cells | undefined>;

/** Shows the whole cells that fit, and moves by whole cells, so that no number is ever cut. */
export class Grid {
  private readonly canvas = element("canvas", "colours");
  private readonly texts = Object.assign(element("div", "texts"), { role: "rowgroup" });
  private readonly marker = element("div", "marker");
  private readonly field = element("div", "field", this.canvas, this.texts, this.marker);
  private readonly rulers = [element("div", "ruler rows"), element("div", "ruler columns")] as const;
  private readonly bars = [this.scrollbar(0), this.scrollbar(1)] as const;
  readonly element = element(
    "div",
    "grid",
    ...this.rulers,
    this.field,
    ...this.bars.map((bar) => bar.element),
  );
  onCursor: () => void = () => undefined;

  private slice = new Slice([]);
  private fetch: Fetch | undefined;
  private readonly fetching = new LatestOnly();
  private block: Block | undefined;
  private span: Span | undefined;
  /** The least size of a cell of the heat map. Without it, cells show their numbers. */
  private heatPixels: number | undefined;
  private characters = 0;
  private characterPixels = 8;
  /** The first row and column in sight, with the fractions that the wheel has left over. */
  private origin: Pair = [0, 0];
  private pixels: Pair = [ROW_PIXELS, ROW_PIXELS];
  private counts: Pair = [1, 1];
  private frame = 0;

  constructor() {
    Object.assign(this.element, { tabIndex: 0, role: "grid", ariaLabel: "Values" });
    new ResizeObserver(() => this.redraw()).observe(this.element);
    this.element.addEventListener("wheel", (event) => this.onWheel(event), { passive: false });
    this.element.onkeydown = (event) => this.onKey(event);
    this.field.onpointerdown = (event) => this.choose(this.cellAt(event));
    this.field.onpointermove = (event) => (this.field.title = this.tooltipOf(this.cellAt(event)));
  }

  /** Forgets the values at once. Without `fetch` there are none to show. */
  show(slice: Slice, fetch: Fetch | undefined): void {
    this.slice = slice;
    this.fetch = fetch;
    this.block = this.span = undefined;
    this.characters = 0;
    this.element.hidden = !fetch;
    this.draw();
  }

  setSpan(span: Span | undefined): void {
    this.span = span;
    this.redraw();
  }

  setHeat(pixels: number | undefined): void {
    this.heatPixels = pixels;
    this.revealCursor();
  }

  revealCursor(): void {
    this.measure();
    for (const side of SIDES) {
      const at = this.slice.cursor[side];
      this.origin[side] = Math.max(Math.min(this.origin[side], at), at - this.counts[side] + 1);
    }
    this.redraw();
  }

  private get first(): Pair {
    return this.origin.map(Math.floor) as Pair;
  }

  private scrollbar(side: 0 | 1): Scrollbar {
    return new Scrollbar(side === 0, (share) => {
      this.origin[side] = Math.round(share * (this.slice.sizes[side] - this.counts[side]));
      this.redraw();
    });
  }

  private onWheel(event: WheelEvent): void {
    event.preventDefault();
    const { deltaX, deltaY, deltaMode, shiftKey } = event;
    const deltas: Pair = shiftKey ? [0, deltaX || deltaY] : [deltaY, deltaX];
    SIDES.forEach((side) => (this.origin[side] += deltas[side] / (deltaMode ? 1 : this.pixels[side])));
    this.redraw();
  }

  private onKey(event: KeyboardEvent): void {
    const [[row, column], [page], isFar] = [this.slice.cursor, this.counts, event.ctrlKey || event.metaKey];
    const cells: Record<string, Pair> = {
      ArrowUp: [row - 1, column],
      ArrowDown: [row + 1, column],
      ArrowLeft: [row, column - 1],
      ArrowRight: [row, column + 1],
      Home: [isFar ? 0 : row, 0],
      End: [isFar ? Infinity : row, Infinity],
      ...(!isFar && { PageUp: [row - page, column], PageDown: [row + page, column] }),
    };
    const cell = cells[event.key];
    if (cell && !event.altKey) {
      event.preventDefault();
      this.choose(cell);
    }
  }

  private choose(cell: Pair): void {
    this.slice.cursor = cell;
    this.revealCursor();
    this.onCursor();
  }

  private cellAt({ clientX, clientY }: PointerEvent): Pair {
    const { x, y } = this.field.getBoundingClientRect();
    const offsets: Pair = [clientY - y, clientX - x];
    const steps = (side: 0 | 1): number => Math.floor(offsets[side] / this.pixels[side]);
    return SIDES.map((side) => this.first[side] + clamp(steps(side), this.counts[side] - 1)) as Pair;
  }

  private tooltipOf(cell: Pair): string {
    const number = this.heatPixels && this.block?.cells.numbers[this.block.placeOf(...cell)];
    return `[${this.slice.indexOf(cell).join(", ")}]${number === undefined ? "" : ` ≈ ${+number.toPrecision(5)}`}`;
  }

  private redraw(): void {
    cancelAnimationFrame(this.frame);
    this.element.ariaBusy = "true";
    this.frame = requestAnimationFrame(() => this.draw());
  }

  private measure(): void {
    const pen = this.canvas.getContext("2d");
    if (pen) {
      const { fontSize, fontFamily } = getComputedStyle(this.element);
      pen.font = `${fontSize} ${fontFamily}`;
      this.characterPixels = pen.measureText("0").width;
    }
    const { sizes } = this.slice;
    const rulerWidth = this.widthOf(String(sizes[0] - 1).length);
    this.element.style.setProperty("--ruler-width", `${rulerWidth}px`);
    const { clientWidth, clientHeight } = this.element;
    const room: Pair = [clientHeight - ROW_PIXELS - BAR_PIXELS, clientWidth - rulerWidth - BAR_PIXELS];
    if (this.heatPixels) {
      const least = Math.max(
        this.heatPixels,
        Math.ceil(Math.sqrt(Math.abs(room[0] * room[1]) / MOST_HEAT_CELLS)),
      );
      // A short axis is stretched to fill the page.
      const fitting = (side: 0 | 1): number =>
        Math.min(Math.floor(room[side] / sizes[side]), LARGEST_HEAT_PIXELS);
      this.pixels = SIDES.map((side) => Math.max(least, fitting(side))) as Pair;
    } else {
      this.pixels = [ROW_PIXELS, this.widthOf(Math.max(this.characters, String(sizes[1] - 1).length, 3))];
    }
    for (const side of SIDES) {
      this.counts[side] = Math.max(1, Math.min(Math.floor(room[side] / this.pixels[side]), sizes[side]));
      this.origin[side] = clamp(this.origin[side], sizes[side] - this.counts[side]);
    }
  }

  private widthOf(characters: number): number {
    return Math.ceil(characters * this.characterPixels) + PADDING_PIXELS;
  }

  private draw(): void {
    if (!this.fetch) {
      return fill(this.texts);
    }
    this.measure();
    const { first, counts, pixels, slice } = this;
    const wanted = this.request(first, counts);
    this.block = this.block?.isOfSlice(wanted) ? this.block : undefined;
    const isComplete = Boolean(this.block?.covers(wanted));
    this.element.ariaBusy = String(!isComplete);
    this.element.style.setProperty("--cell-height", `${pixels[0]}px`);
    this.element.style.setProperty("--cell-width", `${pixels[1]}px`);
    this.field.style.height = `${counts[0] * pixels[0]}px`;
    this.field.style.width = `${counts[1] * pixels[1]}px`;
    for (const side of SIDES) {
      this.bars[side].show(first[side], counts[side], slice.sizes[side]);
      this.drawRuler(side);
    }
    const [down, across] = SIDES.map((side) => slice.cursor[side] - first[side]) as Pair;
    this.marker.hidden = down < 0 || across < 0 || down >= counts[0] || across >= counts[1];
    this.marker.style.translate = `${across * pixels[1]}px ${down * pixels[0]}px`;
    this.drawColours();
    this.drawTexts();
    if (!isComplete) {
      this.fetching.run(() => this.load());
    }
  }

  private request(start: Pair, counts: Pair): CellsRequest {
    const { slice, heatPixels } = this;
    return { corner: slice.indexOf(start), axes: [...slice.axes], counts, has_texts: !heatPixels };
  }

  private async load(): Promise<void> {
    const { fetch, first, counts } = this;
    if (this.block?.covers(this.request(first, counts))) {
      return;
    }
    const start = SIDES.map((side) => Math.max(0, first[side] - MARGINS[side])) as Pair;
    const request = this.request(start, SIDES.map((side) => counts[side] + 2 * MARGINS[side]) as Pair);
    const cells = await fetch?.(request);
    if (cells && fetch === this.fetch) {
      this.block = new Block(request, cells);
      // Columns only ever widen, so that they do not jump about. That may push the cursor out of sight.
      const widest = cells.texts.reduce((most, text) => Math.max(most, columnsOf(text)), this.characters);
      const isCursorLost = widest > this.characters && !this.marker.hidden;
      this.characters = widest;
      return isCursorLost ? this.revealCursor() : this.draw();
    }
  }

  private drawRuler(side: 0 | 1): void {
    const [first, count, pixels] = [this.first[side], this.counts[side], this.pixels[side]];
    const needed = side ? this.widthOf(String(this.slice.sizes[side] - 1).length) : ROW_PIXELS;
    const step = [1, 2, 5, 10, 20, 50, 100].find((each) => each * pixels >= needed) ?? 200;
    const labels = [];
    for (let at = Math.ceil(first / step) * step; at < first + count; at += step) {
      const label = element("span", at === this.slice.cursor[side] ? "chosen" : "", String(at));
      label.style[side ? "left" : "top"] = `${(at - first + 0.5) * pixels}px`;
      labels.push(label);
    }
    fill(this.rulers[side], ...(this.slice.axes[side] === null ? [] : labels));
  }

  /** The canvas has one pixel for each cell. */
  private drawColours(): void {
    const { block, canvas } = this;
    const [[top, left], [rows, columns]] = [this.first, this.counts];
    [canvas.height, canvas.width] = [rows, columns];
    if (!block?.cells.numbers.length) {
      return;
    }
    const [image, span] = [new ImageData(columns, rows), this.span ?? spanOf(block.cells.numbers)];
    const opacity = 255 * (this.heatPixels ? 1 : TINT);
    for (let at = 0; at < rows * columns; at++) {
      const number =
        block.cells.numbers[block.placeOf(top + Math.floor(at / columns), left + (at % columns))];
      if (number !== undefined) {
        const [red, green, blue, strength] = colourOf(number, span);
        image.data.set([red, green, blue, strength * opacity], 4 * at);
      }
    }
    canvas.getContext("2d")?.putImageData(image, 0, 0);
  }

  private drawTexts(): void {
    const { block } = this;
    const [[top, left], [rows, columns]] = [this.first, this.counts];
    const cell = (row: number, column: number): HTMLElement =>
      Object.assign(element("span", "", block?.cells.texts[block.placeOf(row, column)]), {
        role: "gridcell",
      });
    const line = (row: number): HTMLElement => {
      const cells = Array.from({ length: columns }, (_, across) => cell(row, left + across));
      return Object.assign(element("div", "", ...cells), { role: "row" });
    };
    fill(this.texts, ...Array.from({ length: this.heatPixels ? 0 : rows }, (_, down) => line(top + down)));
    this.texts.classList.toggle("strings", block?.cells.numbers.length === 0);
  }
}

/** Letters of East Asian scripts, and emoji, are about twice as wide as a digit. */
function columnsOf(text: string): number {
  return text.length + (text.match(/[\u2e80-\ud7ff\uff00-\uff60]/g)?.length ?? 0);
}
