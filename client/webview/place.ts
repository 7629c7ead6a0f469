/** Where a picture opens, the user's place when another replaces it, and neighbours for the arrow keys. */

import type { Part, Target } from "../src/preview/messages";
import { middleOf, type Camera } from "./camera";
import type { Picture } from "./picture";

const NEAR_SCREENS = 0.5;

/** Where the middle of a box's top is, from the middle of the screen's top. */
interface Landmark {
  target: Target;
  x: number;
  y: number;
  isInSight: boolean;
}

/** The camera, told by what it shows. So it holds for another layout, another model and another window. */
export interface Viewpoint {
  scale: number;
  landmarks: Landmark[];
}

/** The landmarks are `preferred` if that is in sight, and then the boxes nearest to the middle. */
export function viewpointOf(picture: Picture, camera: Camera, preferred?: Target, most?: number): Viewpoint {
  const { viewport } = camera;
  const measured = ({ id, target }: Part): [Target, DOMRect] => [target, picture.rectangleOf(id)];
  const boxes = picture.boxes
    .map(measured)
    .sort(([, a], [, b]) => distanceBetween(a, viewport) - distanceBetween(b, viewport));
  const part = picture.partFor(preferred);
  const first = part && measured(part);
  const chosen = first && overlaps(first[1], viewport) ? [first, ...boxes] : boxes;
  const landmarks = chosen.slice(0, most).map(([target, rectangle]) => ({
    target,
    ...offsetOf(rectangle, viewport),
    isInSight: overlaps(rectangle, viewport),
  }));
  return { scale: camera.place.k, landmarks };
}

/** Puts the first landmark that the picture has back where it was. Returns whether there was one. */
export function returnTo({ scale, landmarks }: Viewpoint, picture: Picture, camera: Camera): boolean {
  for (const { target, x, y, isInSight } of landmarks) {
    const part = picture.partFor(target);
    if (part) {
      camera.place = { ...camera.place, k: scale };
      const now = offsetOf(picture.rectangleOf(part.id), camera.viewport);
      camera.panBy(x - now.x, y - now.y);
      // A tall module may have been closed while its top was out of sight.
      if (isInSight && !overlaps(picture.rectangleOf(part.id), camera.viewport)) {
        camera.bringIntoSight(() => picture.rectangleOf(part.id));
      }
      return true;
    }
  }
  return false;
}

export function lookAtStart(picture: Picture, camera: Camera): void {
  camera.startAt(() => startOf(picture, camera.viewport));
}

/** Like `lookAtStart`, but an error at or just beyond the screen's edge matters more than the inputs. */
export function openOn(picture: Picture, camera: Camera): void {
  lookAtStart(picture, camera);
  const errors = picture.failing.map((id) => picture.rectangleOf(id));
  const [nearest] = errors.sort((a, b) => camera.distanceTo(a) - camera.distanceTo(b));
  if (nearest && camera.distanceTo(nearest) < NEAR_SCREENS) {
    camera.uncover(nearest, flowsRight(picture));
  }
}

/**
 * Colours add a row to each card and a legend above them. Gives what then brings back into sight the whole
 * picture, or else its start, if that is in sight now.
 */
export function refitting(before: Picture, camera: Camera): (picture: Picture) => void {
  const wasWhole = camera.distanceTo(before.rectangle) === 0;
  const wasAtStart = camera.distanceTo(startOf(before, camera.viewport)) === 0;
  return (picture) => {
    if (wasWhole && camera.distanceTo(picture.rectangle) > 0) {
      camera.fit();
    } else if (wasAtStart) {
      camera.uncover(startOf(picture, camera.viewport), flowsRight(picture));
    }
  };
}

export function flowsRight({ view }: Picture): boolean {
  return view.options.direction === "right";
}

/** The input nearest to the picture's beginning, together with the others that fit on the screen with it. */
function startOf(picture: Picture, viewport: DOMRect): DOMRect {
  const { start } = picture.view;
  const ids = start.length > 0 ? start : picture.boxes.map(({ id }) => id);
  const side = flowsRight(picture) ? "left" : "top";
  const rectangles = ids.map((id) => picture.rectangleOf(id)).sort((a, b) => a[side] - b[side]);
  return rectangles.reduce((kept, next) => {
    const both = union(kept, next);
    return both.width < viewport.width * 0.9 && both.height < viewport.height * 0.5 ? both : kept;
  }, rectangles[0] ?? viewport);
}

/** The nearest box in a direction. One that an edge joins to `from` goes before any other. */
export function neighbourOf(picture: Picture, from: Part, right: number, down: number): Part | undefined {
  const origin = middleOf(picture.rectangleOf(from.id));
  const isAlongFlow = flowsRight(picture) === (right !== 0);
  const joined = picture.view.parts.filter(({ ends }) => ends.includes(from.id)).flatMap(({ ends }) => ends);
  const candidates = picture.boxes.flatMap((part) => {
    const { x, y } = middleOf(picture.rectangleOf(part.id));
    const ahead = (x - origin.x) * right + (y - origin.y) * down;
    const aside = Math.abs((x - origin.x) * down + (y - origin.y) * right);
    const isJoined = isAlongFlow && joined.includes(part.id);
    return ahead > 1 ? [{ part, isJoined, cost: ahead + (isJoined ? 0.5 : 3) * aside }] : [];
  });
  return candidates.sort((a, b) => Number(b.isJoined) - Number(a.isJoined) || a.cost - b.cost)[0]?.part;
}

function offsetOf(rectangle: DOMRect, viewport: DOMRect): { x: number; y: number } {
  const [x, y] = [middleOf(rectangle).x - middleOf(viewport).x, rectangle.top - viewport.top];
  return { x: Math.round(x), y: Math.round(y) };
}

function distanceBetween(a: DOMRect, b: DOMRect): number {
  return Math.hypot(middleOf(a).x - middleOf(b).x, middleOf(a).y - middleOf(b).y);
}

function overlaps(a: DOMRect, b: DOMRect): boolean {
  return a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
}

function union(a: DOMRect, b: DOMRect): DOMRect {
  const [left, top] = [Math.min(a.left, b.left), Math.min(a.top, b.top)];
  return new DOMRect(left, top, Math.max(a.right, b.right) - left, Math.max(a.bottom, b.bottom) - top);
}
