import type { Part, Target, View } from "../src/preview/messages";
import { middleOf, type Place } from "./camera";
import { svgElement } from "./dom";
import { markRows } from "./rows";

const TOGGLE_SIZE = 24;

/** One laid-out view: Graphviz's SVG, and what its elements stand for. */
export class Picture {
  readonly root: SVGGElement;
  private readonly elements = new Map<string, SVGGElement>();
  private readonly tooltips = new Map<string, string>();
  private titles: { text: SVGTextElement; left: number; room: number }[] = [];

  constructor(
    public view: View,
    readonly svg: string,
  ) {
    // The page's policy forbids inline styles, and Graphviz writes one for each stop of a gradient.
    const plain = svg.replace(/ style="stop-color:([^;"]*)[^"]*"/g, ' stop-color="$1"');
    const parsed = new DOMParser().parseFromString(plain, "image/svg+xml").querySelector("g");
    if (!parsed) {
      throw new Error("Graphviz gave no picture of this view.");
    }
    this.root = document.adoptNode(parsed);
    // The background and the legend are for exported pictures. The page has its own.
    this.root
      .querySelectorAll(":scope > :is(polygon, text, g[id^=a_]), title")
      .forEach((each) => each.remove());
    this.root
      .querySelectorAll<SVGGElement>(":scope > g[id]")
      .forEach((each) => this.elements.set(each.id, each));
    this.takeTooltips();
    this.annotate();
  }

  get boxes(): Part[] {
    return this.view.parts.filter(({ kind }) => kind === "card" || kind === "closed");
  }

  /** The ids of the boxes with an error or a warning. */
  get faulty(): string[] {
    return [...this.root.querySelectorAll(".faulty")].map(({ id }) => id);
  }

  /** The ids of those with an error. */
  get failing(): string[] {
    return [...this.root.querySelectorAll(".faulty.error")].map(({ id }) => id);
  }

  /** The whole picture, on the screen. */
  get rectangle(): DOMRect {
    return this.root.getBoundingClientRect();
  }

  /** The whole picture, in the units of the drawing, as `middleOf` and `sketchOf` give them too. */
  get bounds(): DOMRect {
    return this.root.getBBox();
  }

  middleOf(id: string): DOMPoint {
    return middleOf(this.outline(id)?.getBBox() ?? new DOMRect());
  }

  /** A part without its text. */
  sketchOf(id: string): { path: string; fill: string; stroke: string } {
    const read = (name: string): string => this.outline(id)?.getAttribute(name) ?? "";
    return { path: read("d"), fill: read("fill"), stroke: read("stroke") };
  }

  tooltipOf(id: string): string {
    return this.tooltips.get(id) ?? "";
  }

  /** Adds the buttons that open and close modules. The picture must be on the page by now, to be measured. */
  addHandles(): void {
    const groups = this.view.parts.filter(({ kind }) => kind === "open" || kind === "closed");
    // Measuring between changes would make the browser lay out the page each time.
    const corners = groups.map((part) => [part, this.outline(part.id)?.getBBox()] as const);
    this.titles = corners.flatMap(([{ id, kind }, box]) => {
      const text = kind === "open" && this.elements.get(id)?.querySelector("text");
      return text && box
        ? [{ text, left: box.x, room: box.width - text.getBBox().width - 2 * TOGGLE_SIZE }]
        : [];
    });
    corners.forEach(([part, box]) => box && this.elements.get(part.id)?.append(toggleAt(box, part)));
  }

  /** Slides each open module's title along its top, so that the window's left edge does not hide it. */
  keepTitlesInSight({ x, k }: Place): void {
    const edge = -x / k - (this.root.transform.baseVal.consolidate()?.matrix.e ?? 0);
    for (const { text, left, room } of this.titles) {
      text.setAttribute("transform", `translate(${Math.max(0, Math.min(edge - left, room))})`);
    }
  }

  partAt(element: Element): Part | undefined {
    return this.part(element.closest(".part")?.id);
  }

  part(id: string | null | undefined): Part | undefined {
    return this.view.parts.find((part) => part.id === id);
  }

  /** The box or frame that is the target itself. */
  partFor(target: Target | undefined): Part | undefined {
    return this.view.parts.find((part) => part.target === target && part.kind !== "edge");
  }

  rectangleOf(id: string): DOMRect {
    return this.outline(id)?.getBoundingClientRect() ?? new DOMRect();
  }

  /** Marks the selection, and more faintly the edges that touch it. */
  mark(ids: string[]): void {
    for (const { id, ends } of this.view.parts) {
      const classes = this.elements.get(id)?.classList;
      classes?.toggle("selected", ids.includes(id));
      classes?.toggle(
        "touching",
        ends.some((end) => ids.includes(end)),
      );
    }
  }

  /** Graphviz makes a link of whatever has a tooltip, and VS Code would try to follow each on a click. */
  private takeTooltips(): void {
    for (const [id, drawn] of this.elements) {
      this.tooltips.set(id, drawn.querySelector("a")?.getAttribute("xlink:title")?.trim() ?? "");
      drawn.querySelectorAll("a").forEach((link) => link.replaceWith(...link.childNodes));
    }
  }

  private annotate(): void {
    for (const part of this.view.parts) {
      const drawn = this.elements.get(part.id);
      drawn?.classList.add("part", part.kind);
      drawn?.setAttribute("aria-label", part.label);
      this.outline(part.id)?.classList.add("outline");
      if (part.kind === "edge") {
        const path = this.outline(part.id);
        path?.after(svgElement("path", { class: "grip", d: path.getAttribute("d") ?? "" }));
      }
      markRows(drawn, part.rows);
      for (const { label, target } of part.entrances) {
        const row = [...(drawn?.querySelectorAll("text") ?? [])].findLast(
          (text) => text.textContent.trim() === label,
        );
        row?.setAttribute("data-entrance", target);
        row?.replaceChildren(label);
      }
    }
  }

  private outline(id: string): SVGGraphicsElement | null | undefined {
    return this.elements.get(id)?.querySelector<SVGGraphicsElement>("path, polygon");
  }
}

/** A closed group has its plus sign in the drawing already. */
function toggleAt({ x, y, width }: DOMRect, part: Part): SVGGElement {
  const toggle = svgElement("g", {
    class: "toggle",
    transform: `translate(${x + width - TOGGLE_SIZE} ${y})`,
  });
  const tooltip = svgElement("title");
  tooltip.textContent = part.kind === "open" ? "Close" : "Open";
  toggle.append(tooltip, svgElement("rect", { x: 4, y: 3, width: 16, height: 16, rx: 5 }));
  if (part.kind === "open") {
    toggle.append(svgElement("path", { d: "M8.5 11h7" }));
  }
  return toggle;
}
