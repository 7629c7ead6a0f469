import type {
  Cells,
  CellsRequest,
  Description,
  Offer,
  Reading,
  Subject,
  ViewerNotice,
  ViewerRequests,
} from "../../src/viewer/messages";
import type { Channel } from "../channel";
import { button, element, fill, icon, iconButton } from "../dom";
import { Status } from "../status";
import { SliceControls } from "./controls";
import { Grid } from "./grid";
import { Histogram } from "./histogram";
import { LatestOnly } from "./latest";
import { clamp, Slice, type SliceState } from "./slice";

const HEAT_PIXELS = [1, 2, 4, 8, 16];
const FIRST_ZOOM = 2;

interface Saved {
  subject?: Subject;
  title?: string;
  slice?: SliceState;
  isHeatMap?: boolean;
  zoom?: number;
}

/** Follows one tensor through the versions of its model, and shows one of its readings. */
export class Page {
  private readonly name = element("h1", "");
  private readonly offers = Object.assign(element("div", "switch"), { role: "group", ariaLabel: "Values" });
  private readonly looks = element("div", "group");
  private readonly note = element("div", "facts detail");
  private readonly controls = new SliceControls(() => this.moved());
  private readonly grid = new Grid();
  private readonly histogram = new Histogram();
  private readonly message = Object.assign(element("div", "message"), { role: "status" });
  private readonly status = new Status();
  private readonly saving = button("plain", () => this.save(), icon("save"), " Save as .npy");
  readonly elements = [
    element("header", "bar", this.name, this.offers, this.looks, this.saving),
    this.note,
    this.controls.element,
    element(
      "main",
      "",
      element("div", "scene", this.grid.element, this.message, this.status.element),
      this.histogram.element,
    ),
  ];

  private description: Description | undefined;
  /** What is on the page. An answer that is about another reading is dropped. */
  private reading: Reading | undefined;
  private hasNumbers = false;
  private slice = new Slice([]);
  private latest = 0;
  private readonly readingValue = new LatestOnly();

  constructor(private readonly host: Channel<ViewerRequests, ViewerNotice, Saved>) {
    // VS Code hands this state back after a reload, and the extension needs the subject from it.
    host.save({});
    host.onNotice = ({ subject }) => {
      host.save({ subject });
      void this.refresh();
    };
    this.grid.onCursor = () => this.moved();
    addEventListener("focus", () => document.activeElement === document.body && this.grid.element.focus());
    addEventListener("copy", (event) => {
      if (document.activeElement === this.grid.element) {
        event.clipboardData?.setData("text/plain", this.controls.value.value);
        event.preventDefault();
      }
    });
    this.showNothing("Reading the model…");
  }

  async refresh(): Promise<void> {
    const turn = ++this.latest;
    const found = await this.host.ask("describe", {}).catch((error: Error) => error);
    if (turn !== this.latest || JSON.stringify(found) === JSON.stringify(this.description)) {
      return;
    }
    if (found instanceof Error) {
      this.description = undefined;
      fill(this.offers);
      return this.showNothing(
        found.message,
        button("plain", () => void this.refresh(), "Try again"),
      );
    }
    this.description = found;
    fill(this.name, element("bdi", "", found.name));
    this.name.title = found.name;
    const offer = found.offers.find(({ title }) => title === this.host.saved.title) ?? found.offers[0];
    return offer && this.show(found, offer);
  }

  private show(description: Description, offer: Offer): void {
    const { title, note, shape, has_numbers, keep } = offer;
    const choose = (chosen: Offer): void => {
      this.host.save({ title: chosen.title });
      this.show(description, chosen);
    };
    const offers = description.offers.length > 1 ? description.offers : [];
    fillKeepingFocus(
      this.offers,
      ...offers.map((each) => toggle(each.title, each === offer, () => choose(each))),
    );
    if (!shape) {
      const run =
        keep !== null &&
        button("plain", () => this.report(this.host.ask("run", { keep })), "Run and keep it…");
      return this.showNothing(note, run);
    }
    const reading = { version: description.version, title };
    this.showNothing("It has no elements.");
    this.reading = reading;
    this.hasNumbers = has_numbers;
    this.saving.hidden = false;
    fill(this.note, `${note} · ${description.file}`);
    if (shape.includes(0)) {
      return;
    }
    this.slice = new Slice(shape, this.host.saved.slice);
    this.message.hidden = true;
    this.controls.element.hidden = false;
    this.histogram.element.hidden = !has_numbers;
    this.controls.show(this.slice);
    this.grid.show(this.slice, (request) => this.fetch(reading, request));
    this.setLook({});
    this.moved();
    if (document.hasFocus() && document.activeElement === document.body) {
      this.grid.element.focus();
    }
    if (has_numbers) {
      void this.summarize(reading);
    }
  }

  private showNothing(why: string, ...more: (Node | false)[]): void {
    this.reading = undefined;
    this.grid.show(this.slice, undefined);
    this.status.tell("info", "");
    [this.note, this.looks, this.controls.value].forEach((each) => fill(each));
    [this.controls.element, this.histogram.element, this.saving].forEach((each) => (each.hidden = true));
    this.message.hidden = false;
    fill(this.message, element("p", "", why), ...more);
  }

  private setLook(change: Saved): void {
    this.host.save(change);
    const { zoom = FIRST_ZOOM } = this.host.saved;
    const isHeatMap = this.hasNumbers && Boolean(this.host.saved.isHeatMap);
    const zoomButton = (name: string, title: string, step: number): HTMLElement =>
      iconButton(name, title, () => this.setLook({ zoom: clamp(zoom + step, HEAT_PIXELS.length - 1) }));
    const looks = [
      ...(isHeatMap ? [zoomButton("zoom-out", "Zoom out", -1), zoomButton("zoom-in", "Zoom in", 1)] : []),
      element(
        "div",
        "switch",
        toggle("Numbers", !isHeatMap, () => this.setLook({ isHeatMap: false })),
        toggle("Heat map", isHeatMap, () => this.setLook({ isHeatMap: true })),
      ),
    ];
    fillKeepingFocus(this.looks, ...(this.hasNumbers ? looks : []));
    this.grid.setHeat(isHeatMap ? HEAT_PIXELS[zoom] : undefined);
  }

  private moved(): void {
    const { reading, slice } = this;
    this.host.save({ slice: { ...slice } });
    this.controls.update();
    this.grid.revealCursor();
    this.controls.value.value = "";
    const corner = [...slice.index];
    this.readingValue.run(async () => {
      const request: CellsRequest = { corner, axes: [null, null], counts: [1, 1], has_texts: false };
      const cells =
        reading && (await this.host.ask("cells", { ...reading, ...request }).catch(() => undefined));
      if (cells && reading === this.reading && String(corner) === String(slice.index)) {
        this.controls.value.value = cells.exact;
      }
    });
  }

  private async fetch(reading: Reading, request: CellsRequest): Promise<Cells | undefined> {
    try {
      const cells = await this.host.ask("cells", { ...reading, ...request });
      this.status.tell("info", "");
      return cells;
    } catch (error) {
      // The usual cause is a newer version, which then takes over the page.
      await this.refresh();
      if (reading === this.reading) {
        this.status.tell("error", (error as Error).message, () => this.moved());
      }
      return undefined;
    }
  }

  private async summarize(reading: Reading): Promise<void> {
    this.histogram.wait();
    const summary = await this.host.ask("summary", reading).catch((error: Error) => error);
    if (reading !== this.reading || !summary) {
      return;
    }
    if (summary instanceof Error) {
      return this.histogram.say(summary.message);
    }
    this.histogram.show(summary);
    this.grid.setSpan(summary.coloured ?? undefined);
  }

  private save(): void {
    if (this.reading && this.description) {
      const [{ name, offers }, { title }] = [this.description, this.reading];
      const fileName = title === offers[0]?.title ? name : `${name}.${title.toLowerCase()}`;
      this.report(this.host.ask("save", { ...this.reading, name: fileName }));
    }
  }

  private report(work: Promise<unknown>): void {
    this.status.tell("info", "");
    work.catch((error: Error) => this.status.tell("error", error.message));
  }
}

function toggle(title: string, isOn: boolean, onclick: () => void): HTMLElement {
  return Object.assign(button("", onclick, title), { ariaPressed: String(isOn) });
}

/** The button that had the focus hands it to the new one of its name. */
function fillKeepingFocus(parent: HTMLElement, ...children: HTMLElement[]): void {
  const nameOf = (each: Element | null): string | undefined => each?.ariaLabel ?? each?.textContent;
  const focused = parent.contains(document.activeElement) && nameOf(document.activeElement);
  fill(parent, ...children);
  [...parent.querySelectorAll("button")].find((each) => nameOf(each) === focused)?.focus();
}
