/** The rows of a card that stand for something of their own, such as a weight. */

import type { Target } from "../src/preview/messages";

// Texts of one row may differ a little in their baselines.
const LEAST_ROW_HEIGHT = 6;

/** Graphviz keeps no trace of a table's rows, so they are counted by their baselines. The title comes first. */
export function markRows(card: Element | undefined, targets: (Target | null)[]): void {
  if (!card || !targets.some(Boolean)) {
    return;
  }
  let [row, baseline] = [-2, -Infinity];
  for (const text of card.querySelectorAll("text")) {
    const y = Number(text.getAttribute("y"));
    if (text.textContent.trim() && y - baseline > LEAST_ROW_HEIGHT) {
      [row, baseline] = [row + 1, y];
    }
    const target = targets[row];
    if (target) {
      text.dataset.row = target;
    }
  }
}

/** The target of the row at this height of the window, on the card that was clicked. */
export function rowAt(clicked: Element, y: number): Target | undefined {
  const texts = clicked.closest(".part")?.querySelectorAll<SVGTextElement>("text[data-row]") ?? [];
  return [...texts].find((text) => {
    const { top, bottom } = text.getBoundingClientRect();
    return top <= y && y <= bottom;
  })?.dataset.row;
}
