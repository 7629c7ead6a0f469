import MarkdownIt from "markdown-it";
import type { Details, Target } from "../src/preview/messages";
import { button, element, fill, icon, linkButton } from "./dom";
import type { Host } from "./host";
import type { Stage } from "./stage";

const PENDING_DELAYS_MS = [250, 500, 1000, 2000, 4000, 8000, 16_000, 32_000];

/** Shows the selection, or the whole model while nothing is selected. */
export class Sidebar {
  readonly element = element("aside", "sidebar");
  private readonly content = element("div", "content");
  private readonly markdown = createMarkdown();
  private latest = 0;
  private shown: Target | undefined;

  constructor(
    private readonly host: Host,
    private readonly stage: Stage,
    ranking: HTMLElement,
  ) {
    this.element.append(ranking, this.content);
    this.element.hidden = host.saved.hasSidebar === false;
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

  private async load(): Promise<void> {
    const turn = ++this.latest;
    const { options, selected } = this.stage;
    const details = await this.host.ask("details", { options, selected, limits: {} });
    if (turn !== this.latest) {
      return;
    }
    const card = element("div", "card");
    card.innerHTML = this.markdown.render(details.markdown);
    fill(
      this.content,
      this.faults(details),
      this.choices(details),
      this.edits(details),
      card,
      ...this.lists(details),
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
    const { options, selected } = this.stage;
    for (const delay of PENDING_DELAYS_MS) {
      await new Promise((resolve) => setTimeout(resolve, delay));
      if (turn !== this.latest) {
        return;
      }
      const newer = (await this.host.ask("details", { options, selected, limits: {} })).markdown;
      if (newer !== markdown) {
        markdown = newer;
        card.innerHTML = this.markdown.render(markdown);
      }
    }
  }

  private choices({ choices, has_text }: Details): HTMLElement {
    const buttons = choices.map(({ title, options }) =>
      button("plain", () => this.stage.setOptions(options), title),
    );
    const toText = has_text && button("plain", () => this.stage.showInText(true), "Show in text");
    return element("div", "choices", ...buttons, toText);
  }

  private edits({ edits }: Details): HTMLElement {
    const buttons = edits.map(({ title }, edit) =>
      button("plain", () => this.stage.report(this.host.ask("applyEdit", { edit })), icon("edit"), title),
    );
    return element("div", "choices", ...buttons);
  }

  private faults({ faults, fault_count }: Details): HTMLElement | false {
    const rows = faults.map(({ severity, rule, message, target, fixes }, fault) => {
      const text = [message, " ", element("span", "detail", rule)];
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
        ? button("message", () => this.follow(target), ...text)
        : element("p", "message", ...text);
      return element(
        "div",
        `fault ${severity}`,
        icon(severity === "hint" ? "info" : severity),
        body,
        ...buttons,
      );
    });
    return rows.length > 0 && section("Faults", rows, fault_count);
  }

  private lists({ lists }: Details): HTMLElement[] {
    return lists.map(({ title, links, total }) =>
      section(
        title,
        links.map((link) => linkButton(link, () => this.follow(link.target))),
        total,
      ),
    );
  }

  private follow(target: Target): void {
    this.stage.goTo(target, false);
    this.stage.showInText(false);
  }
}

function section(title: string, rows: HTMLElement[], total: number): HTMLElement {
  const more =
    total > rows.length && element("p", "note", `and ${(total - rows.length).toLocaleString()} more`);
  return element("section", "", element("h2", "", title), ...rows, more);
}

/** With HTML and images off, rendering gives only plain markup, whatever the text holds. */
function createMarkdown(): InstanceType<typeof MarkdownIt> {
  const markdown = new MarkdownIt({ html: false }).disable("image");
  // The alignment of cells would be an inline style, which the page's policy forbids.
  markdown.renderer.rules.th_open = () => "<th>";
  markdown.renderer.rules.td_open = () => "<td>";
  return markdown;
}
