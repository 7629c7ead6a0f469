import type { Summary } from "../../src/viewer/messages";
import { element, fill, icon, swatch } from "../dom";
import { type Colour, colourOf, cssOf, INFINITE, NOT_A_NUMBER } from "./colouring";

const KEYS: Record<string, Colour> = { NaN: NOT_A_NUMBER, Inf: INFINITE };

/** The statistics of the whole tensor. The strip below the bars is the key to the grid's colours. */
export class Histogram {
  readonly element = element("aside", "summary");
  private readonly logarithmic = Object.assign(element("input", ""), { type: "checkbox" });

  wait(): void {
    this.say(icon("loading spinning"), " Reading the whole tensor…");
  }

  say(...text: (Node | string)[]): void {
    fill(this.element, element("h2", "", "Whole tensor"), element("p", "detail", ...text));
  }

  show(summary: Summary): void {
    const figures = Object.entries(summary.figures).flatMap(([name, figure]) => [
      element("dt", "detail", name, figure !== "0" && KEYS[name] && swatch(cssOf(KEYS[name]))),
      element("dd", "", figure),
    ]);
    this.logarithmic.onchange = () => {
      this.show(summary);
      this.logarithmic.focus();
    };
    const chart = summary.bins.length > 1 && this.chart(summary);
    fill(this.element, element("h2", "", "Whole tensor"), chart, element("dl", "", ...figures));
  }

  private chart({ bins, ends, coloured }: Summary): HTMLElement {
    const scale = this.logarithmic.checked ? Math.log1p : Number;
    const tallest = scale(Math.max(...bins.map(({ count }) => count)));
    const columns = bins.map(({ label, count, middle }) => {
      const [bar, key] = [element("div", "height"), element("div", "key")];
      // Only an empty bin is blank, so that a single outlier shows.
      bar.style.height = count ? `max(2px, ${(100 * scale(count)) / tallest}%)` : "0";
      key.style.background = coloured ? cssOf(colourOf(middle, coloured)) : "";
      const title = `${label}: ${count.toLocaleString()}`;
      return Object.assign(element("div", "bin", element("div", "room", bar), key), { title });
    });
    return element(
      "div",
      "chart",
      Object.assign(element("div", "bins", ...columns), { role: "img", ariaLabel: "Histogram" }),
      element("div", "ends", ...ends.map((end) => element("span", "", end))),
      element("label", "group detail", this.logarithmic, "Logarithmic counts"),
    );
  }
}
