import type { Legend, Target, View } from "../src/preview/messages";
import { button, element, fill, icon, iconButton, linkButton, swatch } from "./dom";
import type { Host } from "./host";
import { moreButton } from "./more";
import type { Stage } from "./stage";

/** The choice of what the colours mean, their legend, and the list that ranks the nodes by them. */
export class Colours {
  readonly choices = element("div", "");
  readonly legend = Object.assign(element("div", "legend"), { hidden: true, ariaLabel: "Legend" });
  readonly ranking = Object.assign(element("section", "ranking"), { hidden: true });
  private rows = new Map<Target, HTMLElement>();
  private readonly position = element("span", "detail");
  private readonly stepper = element(
    "span",
    "stepper",
    this.position,
    iconButton("arrow-up", "Previous in the list (P)", () => this.step(-1)),
    iconButton("arrow-down", "Next in the list (N)", () => this.step(1)),
  );
  private listed = "";
  /** The place in the list that was selected last. */
  private current = -1;
  private total = 0;
  private more: HTMLElement | false = false;
  /** How long the user has made the list of these colours. */
  private extended = { title: "", length: 0 };
  private latest = 0;

  constructor(
    private readonly host: Host,
    private readonly stage: Stage,
  ) {
    stage.element.addEventListener("keydown", ({ key, ctrlKey, metaKey, altKey }) => {
      if ((key === "n" || key === "p") && !(ctrlKey || metaKey || altKey || this.legend.hidden)) {
        this.step(key === "n" ? 1 : -1);
      }
    });
  }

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
    this.latest++;
    if (legend) {
      const steps = legend.swatches.map(({ label, colour }) =>
        element("span", "step", swatch(colour), label),
      );
      fill(
        this.legend,
        element("span", "title", legend.title),
        ...steps,
        legend.ranking.length > 0 && this.stepper,
      );
      if (legend.title === this.extended.title) {
        this.stage.report(this.extend(legend.title, this.extended.length));
      } else {
        this.extended = { title: "", length: 0 };
        this.rank(legend);
      }
    }
  }

  markSelection(): void {
    this.rows.forEach((row, target) => (row.ariaSelected = String(target === this.stage.selected)));
    const place = [...this.rows.keys()].indexOf(this.stage.selected ?? "");
    this.current = place < 0 ? this.current : place;
    this.position.textContent = place < 0 ? "" : `${place + 1} of ${this.total.toLocaleString()}`;
  }

  private step(by: number): void {
    const { size } = this.rows;
    if (by > 0 && this.current === size - 1 && this.more) {
      return this.more.click();
    }
    this.current = (Math.max(this.current, by < 0 ? 0 : -1) + by + size) % size;
    this.showCurrent();
  }

  private showCurrent(): void {
    const [target, row] = [...this.rows][this.current] ?? [];
    if (target) {
      row?.scrollIntoView({ block: "nearest" });
      this.stage.follow(target);
    }
  }

  /** A view comes with the start of the list, so a longer one is asked for apart. */
  private async extend(title: string, length: number): Promise<void> {
    this.extended = { title, length };
    const turn = ++this.latest;
    const { legend } = await this.host.ask("view", { options: this.stage.options, ranked: length });
    if (legend && turn === this.latest) {
      this.rank(legend);
      this.markSelection();
    }
  }

  /** Following an entry draws another view. The list must keep its place and the focus through that. */
  private rank({ title, notes, ranking, total }: Legend): void {
    const listed = JSON.stringify([title, notes, ranking, total]);
    if (listed === this.listed) {
      return;
    }
    this.listed = listed;
    [this.current, this.total] = [-1, total];
    this.rows = new Map(
      ranking.map((link) => [link.target, linkButton(link, () => this.stage.follow(link.target))]),
    );
    const showMore = async (length: number): Promise<void> => {
      await this.extend(title, length);
      // The user goes on from the first of the new rows.
      this.current = Math.min(ranking.length, this.rows.size - 1);
      this.showCurrent();
      this.stage.element.focus();
    };
    this.more = moreButton(ranking.length, total, (length) => this.stage.report(showMore(length)));
    fill(
      this.ranking,
      element("h2", "", title),
      ...notes.map((note) => element("p", "note", note)),
      element("div", "rows", ...this.rows.values(), this.more),
    );
  }
}
