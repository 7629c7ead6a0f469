/** What the server, the extension and the tensor viewer's webview say to one another. */

/** One way to read the tensor, such as stored or dequantized. */
export interface Offer {
  title: string;
  /** Its type and origin. Without a shape, why it cannot be shown. */
  note: string;
  shape: number[] | null;
  has_numbers: boolean;
  /** What a run must keep for this to have values. */
  keep: string | null;
}

export interface Description {
  name: string;
  /** The name of the model's file. */
  file: string;
  version: string;
  offers: Offer[];
}

/** An offer of one version. The server refuses it once the values may be others. */
export interface Reading {
  version: string;
  title: string;
}

/** The axis of the rows and that of the columns. A vector has no second, and a scalar neither. */
export type Axes = [number | null, number | null];

export interface CellsRequest {
  corner: number[];
  axes: Axes;
  counts: [number, number];
  has_texts: boolean;
}

export interface Cells {
  rows: number;
  columns: number;
  /** Row by row. Empty for strings. */
  numbers: Float64Array;
  texts: string[];
  /** The first element, in full. */
  exact: string;
}

export interface Summary {
  figures: Record<string, string>;
  bins: { label: string; count: number; middle: number }[];
  ends: string[];
  coloured: [number, number] | null;
}

export interface ViewerRequests {
  describe(request: object): Description;
  cells(request: Reading & CellsRequest): Cells;
  /** A newer request cancels this one, which then gives nothing. */
  summary(request: Reading): Summary | undefined;
  save(request: Reading & { name: string }): void;
  /** Runs the model, once the user has chosen its inputs. */
  run(request: { keep: string }): void;
}

/** What a viewer shows. The webview saves it, so that it outlives a reload of the window. */
export interface Subject {
  model: string;
  address: string;
}

export type ViewerNotice = { event: "changed"; subject: Subject };
