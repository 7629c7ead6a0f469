import MarkdownIt from "markdown-it";
import type { Details, Row, Target } from "../src/preview/messages";
import { button, element, fill, icon, iconButton, linkButton } from "./dom";
import type { Host } from "./host";
import { moreButton } from "./more";
import { createSash } from "./sash";
import type { Stage } from "./stage";
import { unbroken, wrapCard } from "./wrapping";

const PENDING_DELAYS_MS = [250, 500, 1000, 2000, 4000, 8000, 16_000, 32_000];
const FEW_EDITS = 3;

/** Shows the selection, or the whole model while nothing is selected. */
export class Sidebar {
  readonly element = element("aside", "sidebar");
  private readonly content = element("div", "content");
  private readonly markdown = createMarkdown();
  private latest = 0;
  private shown: Target | undefined;
  /** By their titles, the lengths of the lists that the user has extended for what is shown. */
  private limits: Record<string, number> = {};

  constructor(
    private readonly host: Host,
    private readonly stage: Stage,
    ranking: HTMLElement,
  ) {
    this.element.append(ranking, this.content);
    this.element.hidden = host.saved.hasSidebar === false;
    stage.report(this.addSash());
  }

  open(): void {
    if (this.element.hidden) {
      this.toggle();
    }
  }

  toggle(): void {
    this.element.hidden = !this.element.hidden;
    this.host.save({ hasSidebar: !this.element.hidden });
    this.update();
  }

  update(): void {
    if (!this.element.hidden) {
      this.stage.report(this.load());
    }
  }

  private async addSash(): Promise<void> {
    const size = await this.host.ask("sidebarSize", {});
    this.element.prepend(
      createSash(this.element, size, (size) => this.stage.report(this.host.ask("sidebarSize", { size }))),
    );
  }

  private ask(): Promise<Details> {
    const { options, selected } = this.stage;
    this.limits = selected === this.shown ? this.limits : {};
    return this.host.ask("details", { options, selected, limits: this.limits });
  }

  private async load(): Promise<void> {
    const [turn, { selected }] = [++this.latest, this.stage];
    const details = await this.ask();
    if (turn !== this.latest) {
      return;
    }
    const card = element("div", "card");
    this.write(card, details.markdown);
    // The edits of a node with several outputs would push what it is out of sight.
    const hasFewEdits = details.edits.length <= FEW_EDITS;
    fill(
      this.content,
      this.faults(details),
      this.choices(details),
      hasFewEdits && this.edits(details),
      card,
      ...this.lists(details),
      !hasFewEdits && this.edits(details),
    );
    if (selected !== this.shown) {
      this.content.scrollTop = 0;
    }
    this.shown = selected;
    if (details.is_pending) {
      await this.complete(card, details.markdown, turn);
    }
  }

  /** Fills in a card as the server finishes reading a large weight. */
  private async complete(card: HTMLElement, markdown: string, turn: number): Promise<void> {
    for (const delay of PENDING_DELAYS_MS) {
      await new Promise((resolve) => setTimeout(resolve, delay));
      const newer = turn === this.latest && (await this.ask());
      if (!newer || turn !== this.latest) {
        return;
      }
      if (newer.markdown !== markdown) {
        this.write(card, (markdown = newer.markdown));
      }
      if (!newer.is_pending) {
        return;
      }
    }
  }

  private write(card: HTMLElement, markdown: string): void {
    card.innerHTML = this.markdown.render(markdown);
    wrapCard(card);
  }

  private choices({ choices, has_text, values }: Details): HTMLElement {
    const view =
      values !== null && button("plain primary", () => this.view(values), icon("table"), "View values");
    const buttons = choices.map(({ title, options }) =>
      button("plain", () => this.stage.setOptions(options), title),
    );
    const toText = has_text && button("plain", () => this.stage.showInText(true), "Show in text");
    return element("div", "choices", view, ...buttons, toText);
  }

  private edits({ edits }: Details): HTMLElement {
    const buttons = edits.map(({ title }, edit) =>
      button("plain", () => this.stage.report(this.host.ask("applyEdit", { edit })), icon("edit"), title),
    );
    return element("div", "choices", ...buttons);
  }

  private faults({ faults, fault_count }: Details): HTMLElement | false {
    const rows = faults.map(({ severity, rule, message, target, fixes }, fault) => {
      const text = [element("span", "text", ...unbroken(message)), " ", element("span", "detail", rule)];
      const isElsewhere = target !== null && target !== this.stage.selected;
      const buttons = fixes.map(({ title }, fix) =>
        button(
          "fix",
          () => this.stage.report(this.host.ask("applyFix", { fault, fix })),
          icon("lightbulb"),
          title,
        ),
      );
      const body = isElsewhere
        ? button("message", () => this.stage.follow(target, false), ...text)
        : element("p", "message", ...text);
      return element(
        "div",
        `fault ${severity}`,
        icon(severity === "hint" ? "info" : severity),
        body,
        ...buttons,
      );
    });
    return rows.length > 0 && this.section("Faults", rows, fault_count);
  }

  private lists({ lists }: Details): HTMLElement[] {
    return lists.map(({ title, links, total }) =>
      this.section(
        title,
        links.map((row) => this.row(row)),
        total,
      ),
    );
  }

  private row(row: Row): HTMLElement {
    const { label, target, detail, role, values } = row;
    const line = target
      ? linkButton(row, () => this.stage.follow(target, false))
      : element("div", "link fact", element("span", "label", label), element("span", "detail"));
    line.querySelector(".detail")?.replaceChildren(...unbroken(detail));
    // The name is cut before it would leave its icon alone on a line.
    const head = [...line.children].slice(0, -1);
    head.splice(-1, 0, ...(role ? [element("span", "role", role)] : []));
    line.prepend(element("span", "head", ...head));
    const view =
      values !== null && iconButton("table", `View the values of ${label}`, () => this.view(values));
    return element("div", "row", line, view);
  }

  private section(title: string, rows: HTMLElement[], total: number): HTMLElement {
    const extend = async (length: number): Promise<void> => {
      this.limits[title] = length;
      await this.load();
      // The keyboard goes on from the first of the new rows.
      const extended = [...this.content.children].find((each) => each.ariaLabel === title);
      extended?.children[rows.length + 1]?.querySelector("button")?.focus({ preventScroll: true });
    };
    const more = moreButton(rows.length, total, (length) => this.stage.report(extend(length)));
    return Object.assign(element("section", "", element("h2", "", title), ...rows, more), {
      ariaLabel: title,
    });
  }

  private view(address: string): void {
    this.stage.report(this.host.ask("viewTensor", { address }));
  }
}

/** With HTML and images off, rendering gives only plain markup, whatever the text holds. */
function createMarkdown(): InstanceType<typeof MarkdownIt> {
  const markdown = new MarkdownIt({ html: false }).disable("image");
  // The alignment of cells would be an inline style, which the page's policy forbids.
  markdown.renderer.rules.th_open = () => "<th>";
  markdown.renderer.rules.td_open = () => "<td>";
  return markdown;
}
