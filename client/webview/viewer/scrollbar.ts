import { element } from "../dom";
import { clamp } from "./slice";

const LEAST_THUMB_PIXELS = 24;

/** A browser's own bar would need an element as long as the axis, and it cuts those off at some million pixels. */
export class Scrollbar {
  readonly element: HTMLElement;
  private readonly thumb = element("div", "thumb");

  /** `onScroll` gets the share of the way, from 0 to 1. */
  constructor(
    private readonly isVertical: boolean,
    onScroll: (share: number) => void,
  ) {
    this.element = element("div", `scrollbar ${isVertical ? "vertical" : "horizontal"}`, this.thumb);
    this.element.onpointerdown = (down) => {
      const [track, thumb] = [this.extentOf(this.element), this.extentOf(this.thumb)];
      const along = ({ clientX, clientY }: PointerEvent): number => (isVertical ? clientY : clientX);
      const grip = down.target === this.thumb ? along(down) - thumb.start : thumb.length / 2;
      const follow = (event: PointerEvent): void =>
        onScroll(clamp((along(event) - grip - track.start) / (track.length - thumb.length), 1));
      this.element.setPointerCapture(down.pointerId);
      this.element.onpointermove = follow;
      // One pixel may be thousands of rows, so merely taking hold of the thumb must not move them.
      if (down.target !== this.thumb) {
        follow(down);
      }
    };
    this.element.onlostpointercapture = () => (this.element.onpointermove = null);
  }

  show(first: number, shown: number, size: number): void {
    this.element.style.visibility = shown < size ? "visible" : "hidden";
    const length = `max(${LEAST_THUMB_PIXELS}px, ${(100 * shown) / size}%)`;
    const start = `calc((100% - ${length}) * ${first / Math.max(size - shown, 1)})`;
    Object.assign(
      this.thumb.style,
      this.isVertical ? { height: length, top: start } : { width: length, left: start },
    );
  }

  private extentOf(part: HTMLElement): { start: number; length: number } {
    const { x, y, width, height } = part.getBoundingClientRect();
    return this.isVertical ? { start: y, length: height } : { start: x, length: width };
  }
}
