/** What the server, the extension and the panel's webview say to one another. */

/** Names something that can be selected. Only the server can read it. */
export type Target = string;

/** The panel sets the options that it has controls for, and hands the others back as it got them. */
export type Options = Record<string, unknown>;

export interface Link {
  label: string;
  target: Target;
  detail: string;
  kind: string;
  colour: string;
}

/** The ways to run a model. */
export type Job = "run" | "drift" | "profile";

export interface Legend {
  title: string;
  swatches: { label: string; colour: string }[];
  notes: string[];
  ranking: Link[];
  total: number;
}

export interface Choice {
  title: string;
  options: Options;
}

export interface Part {
  id: string;
  kind: "card" | "closed" | "open" | "edge";
  target: Target;
  label: string;
  parent: string | null;
  ends: string[];
  entrances: Link[];
  rows: (Target | null)[];
}

export interface ViewRequest {
  options: Options;
  selected?: Target;
  open?: Target;
  close?: Target;
  reveal?: Target;
  unhide?: boolean;
  ranked?: number;
}

export interface View {
  dot: string;
  options: Options;
  parts: Part[];
  start: string[];
  marked: string[];
  breadcrumbs: Link[];
  /** The last of its choices leaves it. */
  focus: { title: string; choices: Choice[]; can_save: boolean } | null;
  summary: string;
  notice: string;
  shows_shape_arithmetic: boolean;
  is_partial: boolean;
  colourings: { title: string; colour: string; job: Job | null }[];
  legend: Legend | null;
}

export interface Position {
  line: number;
  character: number;
}

export interface Range {
  start: Position;
  end: Position;
}

export interface Fix {
  title: string;
  command: string;
  arguments: unknown[];
}

/** A line of the sidebar. One that only states a fact has an empty target. */
export interface Row extends Link {
  role: string;
  /** The address of its values, for the tensor viewer. */
  values: string | null;
}

/** In pixels. The width counts beside the graph, and the height below it. */
export interface PaneSize {
  width?: number;
  height?: number;
}

export interface Details {
  markdown: string;
  faults: { severity: string; rule: string; message: string; target: Target | null; fixes: Fix[] }[];
  fault_count: number;
  choices: Choice[];
  lists: { title: string; links: Row[]; total: number }[];
  has_text: boolean;
  is_pending: boolean;
  edits: Fix[];
  values: string | null;
}

/** What the webview can ask of the extension. */
export interface Requests {
  view(request: ViewRequest): View;
  search(request: { options: Options; query: string }): { links: Link[]; total: number };
  /** `limits` says, by their titles, how many rows the lists may have that the user has extended. */
  details(request: { options: Options; selected?: Target; limits: Record<string, number> }): Details;
  /** Gives the size that the user last chose in any panel, after noting this one. */
  sidebarSize(request: { size?: PaneSize }): PaneSize;
  viewTensor(request: { address: string }): void;
  /** Names a fix by its place in the last details, so that the webview cannot run commands of its own. */
  applyFix(request: { fault: number; fix: number }): void;
  applyEdit(request: { edit: number }): void;
  showInText(request: { target: Target; shouldOpen: boolean }): void;
  /** Runs the model, once the user has chosen its inputs. */
  start(request: { job: Job }): void;
  /** Hands over what the page has saved, for the page that follows when the file is renamed. */
  keep(request: { state: unknown }): void;
  saveFocus(request: { options: Options }): void;
  savePicture(request: { format: "svg" | "png" | "dot"; base64: string }): void;
}

export type Argument<Name extends keyof Requests> = Parameters<Requests[Name]>[0];

export interface RequestMessage<Known> {
  id: number;
  name: keyof Known;
  argument: unknown;
}

export type Notice =
  | { event: "changed" }
  | { event: "cursor"; target: Target }
  | { event: "reveal"; target: Target }
  | { event: "options"; options: Options };
export type Reply = { id: number; answer?: unknown; error?: string };
