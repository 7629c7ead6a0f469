/** The spots that the user has jumped from, for going back and forward. */

import type { Options, Target } from "../src/preview/messages";
import type { Viewpoint } from "./place";

const MOST_SPOTS = 50;
/** These options say where the user is. The others say how things look, and stay through going back. */
const WHEREABOUTS = ["graph", "open", "close", "around", "steps", "sources", "targets", "shape_arithmetic"];

export interface Spot {
  whereabouts: Options;
  selected?: Target;
  /** Without one, the camera is at the picture's start. */
  viewpoint?: Viewpoint;
}

export interface History {
  /** The nearest comes first in both. */
  back: Spot[];
  forward: Spot[];
}

export const NO_HISTORY: History = { back: [], forward: [] };
export const OPENING: Spot = { whereabouts: whereaboutsIn({}) };

/** For the server, null is an option's default. */
export function whereaboutsIn(options: Options): Options {
  return Object.fromEntries(WHEREABOUTS.map((name) => [name, options[name] ?? null]));
}

export function isSame<T extends Spot | Options>(a: T, b: T): boolean {
  return JSON.stringify(a) === JSON.stringify(b);
}

export function afterJump({ back }: History, from: Spot): History {
  return { back: [from, ...back].slice(0, MOST_SPOTS), forward: [] };
}

/** Negative steps lead back. */
export function spotAt({ back, forward }: History, steps: number): Spot | undefined {
  return steps < 0 ? back[-steps - 1] : forward[steps - 1];
}

export function afterSteps({ back, forward }: History, from: Spot, steps: number): History {
  const spots = [...back.toReversed(), from, ...forward];
  const index = back.length + steps;
  return { back: spots.slice(0, index).reverse(), forward: spots.slice(index + 1) };
}
