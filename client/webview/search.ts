import type { Link } from "../src/preview/messages";
import { element, fill, icon, linkButton } from "./dom";
import type { Host } from "./host";
import type { Stage } from "./stage";

const SETTLE_MS = 80;

/** The search field and its list of hits. */
export class Search {
  private readonly input = Object.assign(element("input", ""), {
    placeholder: "Find a node, tensor or operator",
    ariaLabel: "Find a node, tensor or operator",
    role: "combobox",
    spellcheck: false,
  });
  private readonly list = Object.assign(element("div", "hits popup"), { role: "listbox", hidden: true });
  readonly element = element("div", "search", icon("search"), this.input, this.list);
  private hits: Link[] = [];
  /** The query that `hits` are for. */
  private answered = "";
  private active = 0;
  private timer: number | undefined;

  constructor(
    private readonly host: Host,
    private readonly stage: Stage,
  ) {
    this.input.oninput = this.input.onfocus = () => {
      clearTimeout(this.timer);
      this.timer = setTimeout(() => stage.report(this.update()), SETTLE_MS);
    };
    this.input.onkeydown = (event) => this.onKey(event);
    this.input.onblur = () => (this.list.hidden = true);
    // The field must keep the focus, or the list would close before the click lands.
    this.list.onmousedown = (event) => event.preventDefault();
  }

  focus(): void {
    this.input.focus();
    this.input.select();
  }

  private async update(): Promise<void> {
    const query = this.input.value;
    const { links, total } = await this.host.ask("search", { options: this.stage.options, query });
    if (query !== this.input.value) {
      return;
    }
    const active = query === this.answered ? this.active : 0;
    [this.hits, this.answered] = [links, query];
    const rows = links.map((link, index) => linkButton(link, () => this.choose(index)));
    rows.forEach((row) => Object.assign(row, { role: "option", tabIndex: -1 }));
    const more =
      total > links.length && `${(total - links.length).toLocaleString()} more. Add a word to narrow them.`;
    const note = total === 0 ? "Nothing matches." : more;
    fill(this.list, ...rows, note && element("p", "note", note));
    this.list.hidden = !query.trim() || document.activeElement !== this.input;
    this.highlight(active);
  }

  private onKey(event: KeyboardEvent): void {
    if (event.key === "ArrowDown" || event.key === "ArrowUp") {
      event.preventDefault();
      this.highlight(this.active + (event.key === "ArrowDown" ? 1 : -1));
    } else if (event.key === "Enter") {
      const ready = this.answered === this.input.value ? Promise.resolve() : this.update();
      this.stage.report(ready.then(() => this.choose(this.active)));
    } else if (event.key === "Escape") {
      this.stage.element.focus();
    }
  }

  private highlight(index: number): void {
    this.active = (index + this.hits.length) % Math.max(1, this.hits.length);
    [...this.list.children].forEach((row, place) => (row.ariaSelected = String(place === this.active)));
    this.list.children[this.active]?.scrollIntoView({ block: "nearest" });
  }

  private choose(index: number): void {
    const hit = this.hits[index];
    if (hit) {
      this.active = index;
      this.stage.element.focus();
      this.stage.follow(hit.target);
    }
  }
}
