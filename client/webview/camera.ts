import { select, type Selection } from "d3-selection";
import { zoom, zoomIdentity, zoomTransform, type D3ZoomEvent } from "d3-zoom";

/** The picture is scaled by `k`, and then its origin is put at `x` and `y` on the screen. */
export interface Place {
  x: number;
  y: number;
  k: number;
}

/** Graphviz measures in points, so this shows its text at about the size of the editor's. */
const READABLE_SCALE = 1.2;
/** The rows of cards can still be read at this scale. */
const LEGIBLE_SCALE = 0.75;
const MARGIN = 24;
/** About what the minimap of a tall picture covers, at the right. */
const MINIMAP_WIDTH = 90;
const LINE_PIXELS = 20;

/** Pans and zooms. Rectangles are in the screen's pixels, as `getBoundingClientRect` gives them. */
export class Camera {
  private readonly behaviour = zoom<SVGSVGElement, unknown>();
  private readonly selection: Selection<SVGSVGElement, unknown, null, undefined>;
  private width = 0;

  constructor(
    private readonly frame: SVGSVGElement,
    private readonly world: SVGGElement,
    onMoved: () => void,
  ) {
    this.behaviour
      .scaleExtent([0.01, 5])
      .clickDistance(4)
      .filter((event: MouseEvent) => (event.type === "wheel" ? isZooming(event) : event.button < 2))
      .wheelDelta(
        (event: WheelEvent) => -Math.max(-30, Math.min(30, event.deltaY * pixelsPerUnit(event))) / 100,
      )
      .on("zoom", ({ transform }: D3ZoomEvent<SVGSVGElement, unknown>) => {
        world.setAttribute("transform", transform.toString());
        onMoved();
      });
    this.selection = select(frame).call(this.behaviour).on("dblclick.zoom", null);
    frame.addEventListener("wheel", (event) => this.onWheel(event), { passive: false });
    new ResizeObserver(() => this.keepMiddle()).observe(frame);
  }

  get place(): Place {
    const { x, y, k } = zoomTransform(this.frame);
    return { x, y, k };
  }

  set place({ x, y, k }: Place) {
    this.width = this.viewport.width;
    this.behaviour.transform(this.selection, zoomIdentity.translate(x, y).scale(k));
  }

  get viewport(): DOMRect {
    return this.frame.getBoundingClientRect();
  }

  /** How far something reaches beyond the screen, in screens. It is 0 for what is wholly in sight. */
  distanceTo({ left, top, right, bottom }: DOMRect): number {
    const { viewport } = this;
    const across = Math.max(viewport.left - left, right - viewport.right) / viewport.width;
    const down = Math.max(viewport.top - top, bottom - viewport.bottom) / viewport.height;
    return Math.max(0, across, down);
  }

  panBy(right: number, down: number): void {
    const { x, y, k } = this.place;
    this.place = { x: x + right, y: y + down, k };
  }

  zoomBy(factor: number): void {
    this.behaviour.scaleBy(this.selection, factor);
  }

  fit(): void {
    this.behaviour.scaleTo(this.selection, Math.min(this.fittingScale, READABLE_SCALE));
    this.centre(this.world.getBoundingClientRect());
  }

  /** Shows the whole picture if it can be read so, and otherwise its beginning. */
  startAt(measure: () => DOMRect): void {
    const fitting = this.fittingScale;
    // Small letters are worth it only if they bring most of the picture into sight.
    const least = fitting > LEGIBLE_SCALE / 2 ? LEGIBLE_SCALE : 1;
    this.place = { x: 0, y: 0, k: Math.max(least, Math.min(fitting, READABLE_SCALE)) };
    this.lookAt(measure());
  }

  /** Centres something, as far as that leaves no gap beside the picture. */
  lookAt(rectangle: DOMRect): void {
    this.centre(rectangle);
    const [{ viewport }, whole] = [this, this.world.getBoundingClientRect()];
    const right = viewport.right - (whole.height > viewport.height ? MINIMAP_WIDTH : 0);
    this.panBy(
      shiftToFill(whole.left, whole.right, viewport.left, right),
      shiftToFill(whole.top, whole.bottom, viewport.top, viewport.bottom),
    );
  }

  /** Centres something unless it is in sight already, and zooms in if it would be too small to read. */
  bringIntoSight(measure: () => DOMRect): void {
    const isTiny = this.place.k < READABLE_SCALE / 2;
    if (isTiny) {
      this.behaviour.scaleTo(this.selection, READABLE_SCALE);
    }
    const rectangle = measure();
    if (isTiny || this.distanceTo(rectangle) > 0) {
      const { left, top, width, height } = rectangle;
      // Of something taller than the screen, the top is the part to see.
      this.centre(new DOMRect(left, top, width, Math.min(height, this.viewport.height - 2 * MARGIN)));
    }
  }

  /** Pans as little as shows all of something, or the beginning of what is larger than the screen. */
  uncover({ left, top, right, bottom }: DOMRect, flowsRight: boolean): void {
    const { viewport } = this;
    this.panBy(
      flowsRight || right - left < viewport.width
        ? shiftToShow(left, right, viewport.left, viewport.right)
        : 0,
      !flowsRight || bottom - top < viewport.height
        ? shiftToShow(top, bottom, viewport.top, viewport.bottom)
        : 0,
    );
  }

  private get fittingScale(): number {
    const [{ width, height }, size] = [this.viewport, this.world.getBBox()];
    return Math.min((width - MARGIN) / size.width, (height - MARGIN) / size.height);
  }

  private centre(rectangle: DOMRect): void {
    const [from, to] = [middleOf(rectangle), middleOf(this.viewport)];
    this.panBy(to.x - from.x, to.y - from.y);
  }

  /** What is in the middle stays there when the editor is split, or the sidebar opens. */
  private keepMiddle(): void {
    const { width } = this.viewport;
    if (width > 0) {
      this.panBy((width - this.width) / 2, 0);
    }
  }

  private onWheel(event: WheelEvent): void {
    event.preventDefault();
    if (!isZooming(event)) {
      const [x, y] = event.shiftKey && !event.deltaX ? [event.deltaY, 0] : [event.deltaX, event.deltaY];
      this.panBy(-x * pixelsPerUnit(event), -y * pixelsPerUnit(event));
    }
  }
}

export function middleOf({ x, y, width, height }: DOMRect): DOMPoint {
  return new DOMPoint(x + width / 2, y + height / 2);
}

/** A pinch on a touchpad arrives as a wheel event with Ctrl held. */
function isZooming(event: MouseEvent): boolean {
  return event.ctrlKey || event.metaKey;
}

function pixelsPerUnit(event: WheelEvent): number {
  return event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : LINE_PIXELS;
}

function shiftToShow(start: number, end: number, screenStart: number, screenEnd: number): number {
  const isShown = start >= screenStart && end <= screenEnd;
  return isShown ? 0 : Math.max(screenStart + MARGIN - start, Math.min(0, screenEnd - MARGIN - end));
}

/** The shift along one axis that centres a picture that fits, and leaves no gap beside one that does not. */
function shiftToFill(start: number, end: number, screenStart: number, screenEnd: number): number {
  if (end - start <= screenEnd - screenStart) {
    return (screenStart + screenEnd - start - end) / 2;
  }
  return Math.min(0, screenStart + MARGIN - start) || Math.max(0, screenEnd - MARGIN - end);
}
