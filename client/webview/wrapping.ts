/** Lets the text of a narrow pane wrap, but never inside a number. */

import { element, fill } from "./dom";

// Longer runs of digits are no numbers that anyone reads, and could not fit.
const NUMBER = /((?<![\w.])-?\d[\d,.]{0,26}(?:e[-+]?\d{1,3})?(?!\d))/;
const HISTOGRAM = /^(\S+) ([▁-█][▁-█ ]*) (\S+)$/;

export function unbroken(text: string): (Node | string)[] {
  return text
    .split(NUMBER)
    .flatMap((piece, at) => (at % 2 ? element("span", "number", piece) : steps(piece)));
}

/** A long name breaks after a slash, sooner than inside a word. */
function steps(text: string): (Node | string)[] {
  return text.split(/(?<=\w\/)/).flatMap((step, at) => (at ? [element("wbr", ""), step] : step));
}

export function wrapCard(card: HTMLElement): void {
  // A label stays with its figure.
  for (const { nextSibling } of card.querySelectorAll("strong")) {
    if (nextSibling instanceof Text) {
      nextSibling.replaceWith(...unbroken(nextSibling.data.replace(/^ (?=[-\d])/, "\u00a0")));
    }
  }
  for (const code of card.querySelectorAll("code")) {
    const isBlock = code.parentElement instanceof HTMLPreElement;
    const text = code.textContent;
    fill(code, ...(isBlock ? text.trimEnd().split("\n").map(line) : unbroken(text)));
  }
}

function line(text: string): HTMLElement {
  const [, low, bars, high] = HISTOGRAM.exec(text) ?? [];
  const span = (className: string, content?: string): HTMLElement => element("span", className, content);
  return bars
    ? element("div", "sparks", span("bars", bars), span("", low), span("", high))
    : element("div", "line", ...unbroken(text || " "));
}
