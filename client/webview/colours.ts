import type { Legend, Target, View } from "../src/preview/messages";
import { button, element, fill, icon, linkButton, swatch } from "./dom";
import type { Host } from "./host";
import type { Stage } from "./stage";

/** The choice of what the colours mean, their legend, and the list that ranks the nodes by them. */
export class Colours {
  readonly choices = element("div", "");
  readonly legend = Object.assign(element("div", "legend"), { hidden: true, ariaLabel: "Legend" });
  readonly ranking = Object.assign(element("section", "ranking"), { hidden: true });
  private rows = new Map<Target, HTMLElement>();
  private listed = "";

  constructor(
    private readonly host: Host,
    private readonly stage: Stage,
  ) {}

  update({ colourings, legend, options }: View): void {
    const items = colourings.map(({ title, colour, job }) => {
      const choose = (): void => {
        this.stage.element.focus();
        return job ? this.stage.report(this.host.ask("start", { job })) : this.stage.setOptions({ colour });
      };
      const mark = icon(options.colour === colour ? "check" : job ? "play" : "blank");
      return button("item", choose, mark, job ? `${title}…` : title);
    });
    fill(this.choices, ...items);
    this.legend.hidden = this.ranking.hidden = !legend;
    if (legend) {
      const steps = legend.swatches.map(({ label, colour }) =>
        element("span", "step", swatch(colour), label),
      );
      fill(this.legend, element("span", "title", legend.title), ...steps);
      this.rank(legend);
    }
  }

  markSelection(): void {
    this.rows.forEach((row, target) => (row.ariaSelected = String(target === this.stage.selected)));
  }

  /** Following an entry draws another view. The list must keep its place and the focus through that. */
  private rank({ title, notes, ranking, total }: Legend): void {
    const listed = JSON.stringify([title, notes, ranking]);
    if (listed === this.listed) {
      return;
    }
    this.listed = listed;
    this.rows = new Map(
      ranking.map((link) => [link.target, linkButton(link, () => this.follow(link.target))]),
    );
    const more = total > ranking.length && `and ${(total - ranking.length).toLocaleString()} more`;
    fill(
      this.ranking,
      element("h2", "", title),
      ...notes.map((note) => element("p", "note", note)),
      element("div", "rows", ...this.rows.values(), more && element("p", "note", more)),
    );
  }

  private follow(target: Target): void {
    this.stage.goTo(target);
    this.stage.showInText(false);
  }
}
