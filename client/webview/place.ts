/** Keeps the user's place when one picture replaces another, and finds neighbours for the arrow keys. */

import type { Part, Target } from "../src/preview/messages";
import { middleOf, type Camera } from "./camera";
import type { Picture } from "./picture";

interface Landmark {
  target: Target;
  rectangle: DOMRect;
}

/** Where things are on the screen now: first `preferred`, then the boxes nearest to the middle. */
export function landmarksOf(picture: Picture, camera: Camera, preferred: Target | undefined): Landmark[] {
  const { viewport } = camera;
  const landmarkOf = ({ id, target }: Part): Landmark => ({ target, rectangle: picture.rectangleOf(id) });
  const distance = ({ rectangle }: Landmark): number => distanceBetween(rectangle, viewport);
  const boxes = picture.boxes.map(landmarkOf).sort((a, b) => distance(a) - distance(b));
  const part = picture.partFor(preferred);
  const first = part && landmarkOf(part);
  return first && overlaps(first.rectangle, viewport) ? [first, ...boxes] : boxes;
}

/** Puts the first landmark that the new picture has back where it was. Returns whether there was one. */
export function returnTo(landmarks: Landmark[], picture: Picture, camera: Camera): boolean {
  for (const { target, rectangle: before } of landmarks) {
    const part = picture.partFor(target);
    if (part) {
      const after = picture.rectangleOf(part.id);
      camera.panBy(middleOf(before).x - middleOf(after).x, before.top - after.top);
      // A tall module may have been closed while its top was out of sight.
      if (overlaps(before, camera.viewport) && !overlaps(picture.rectangleOf(part.id), camera.viewport)) {
        camera.bringIntoSight(() => picture.rectangleOf(part.id));
      }
      return true;
    }
  }
  return false;
}

/** The input nearest to the picture's beginning, together with the others that fit on the screen with it. */
export function startOf(picture: Picture, viewport: DOMRect): DOMRect {
  const { start, options } = picture.view;
  const ids = start.length > 0 ? start : picture.boxes.map(({ id }) => id);
  const side = options.direction === "right" ? "left" : "top";
  const rectangles = ids.map((id) => picture.rectangleOf(id)).sort((a, b) => a[side] - b[side]);
  return rectangles.reduce((kept, next) => {
    const both = union(kept, next);
    return both.width < viewport.width * 0.9 && both.height < viewport.height * 0.5 ? both : kept;
  }, rectangles[0] ?? viewport);
}

/** The nearest box in a direction. One that an edge joins to `from` goes before any other. */
export function neighbourOf(picture: Picture, from: Part, right: number, down: number): Part | undefined {
  const origin = middleOf(picture.rectangleOf(from.id));
  const isAlongFlow = (picture.view.options.direction === "right") === (right !== 0);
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
