/** The colours of values. They are translucent, so that one scale suits light and dark themes. */

export type Span = [number, number];
export type Colour = readonly [number, number, number, number];

const WARM = [240, 112, 20] as const;
const COOL = [30, 130, 240] as const;
export const NOT_A_NUMBER: Colour = [200, 40, 220, 1];
export const INFINITE: Colour = [20, 180, 90, 1];

/** Where the span has both signs, zero is blank and each sign has a hue. */
export function colourOf(value: number, [low, high]: Span): Colour {
  if (!Number.isFinite(value)) {
    return Number.isNaN(value) ? NOT_A_NUMBER : INFINITE;
  }
  const blank = Math.min(Math.max(0, low), high);
  const reach = Math.max(high - blank, blank - low);
  const strength = reach ? Math.min(Math.abs(value - blank) / reach, 1) : 0;
  return [...(value < blank ? COOL : WARM), strength];
}

export function cssOf([red, green, blue, strength]: Colour): string {
  return `rgb(${red} ${green} ${blue} / ${strength})`;
}

/** Stands in until the whole tensor has been read. */
export function spanOf(numbers: Float64Array): Span {
  const finite = numbers.filter(Number.isFinite);
  return [
    finite.reduce((a, b) => Math.min(a, b), finite[0] ?? 0),
    finite.reduce((a, b) => Math.max(a, b), finite[0] ?? 0),
  ];
}
