import { button } from "./dom";

const MORE_ROWS = 200;

/** Ends a list that shows only its first rows. `extend` gets the length that the list is to have. */
export function moreButton(
  shown: number,
  total: number,
  extend: (length: number) => void,
): HTMLButtonElement | false {
  const left = total - shown;
  const text = left > MORE_ROWS ? `Show ${MORE_ROWS} more of ${left.toLocaleString()}` : `Show ${left} more`;
  return left > 0 && button("more", () => extend(shown + MORE_ROWS), text);
}
