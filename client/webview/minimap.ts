import { element, svgElement } from "./dom";
import type { Host } from "./host";
import type { Picture } from "./picture";
import type { Stage } from "./stage";

/** The most of the stage that the map covers, in pixels and as a share, along its long and its short side. */
const LONG = { pixels: 340, share: 0.55 };
const SHORT = { pixels: 130, share: 0.2 };
/** A deep model is a thin line when drawn to scale, so its map is stretched to this. */
const LEAST_PIXELS = 52;

/** The whole picture in small, while it is larger than the screen. A click or a drag moves the camera. */
export class Minimap {
  private readonly map = svgElement("svg", { preserveAspectRatio: "none" });
  private readonly selection = svgElement("g");
  private readonly sight = element("div", "sight");
  private readonly sheet = element("div", "", this.map, this.sight);
  readonly element = Object.assign(element("div", "minimap", this.sheet), {
    hidden: true,
    ariaHidden: "true",
  });
  private drawn: Picture | undefined;

  constructor(
    private readonly host: Host,
    private readonly stage: Stage,
  ) {
    this.element.onpointerdown = (event) => event.button === 0 && this.drag(event);
    // The keys must go on working on the picture.
    this.element.onmousedown = (event) => event.preventDefault();
    this.element.onwheel = (event) => stage.element.dispatchEvent(new WheelEvent(event.type, event));
  }

  get isOn(): boolean {
    return this.host.saved.hasMinimap !== false;
  }

  set isOn(isOn: boolean) {
    this.host.save({ hasMinimap: isOn });
    this.followCamera();
  }

  /** Draws the stage's picture. Until then, the map ignores a picture that is new. */
  draw(): void {
    const { picture } = this.stage;
    if (!picture || picture === this.drawn) {
      return;
    }
    this.drawn = picture;
    const { x, y, width, height } = picture.bounds;
    const shapes = picture.view.parts.flatMap(({ id, kind }) => {
      const { path, fill, stroke } = picture.sketchOf(id);
      return kind === "edge"
        ? svgElement("path", { class: "line", d: path })
        : svgElement("path", { class: kind === "open" ? "frame" : "box", d: path, fill, stroke });
    });
    const faults = picture.faulty.map((id) => dot(picture, id, "fault-dot", picture.sketchOf(id).stroke));
    this.map.setAttribute("viewBox", `${x} ${y} ${width} ${height}`);
    this.map.replaceChildren(...shapes, this.selection, ...faults);
    this.markSelection();
    this.followCamera();
  }

  markSelection(): void {
    const { drawn, stage } = this;
    if (drawn && drawn === stage.picture) {
      const [id] = stage.marked;
      this.selection.replaceChildren(
        ...(id ? [dot(drawn, id, "selected-dot"), dot(drawn, id, "selected-hole")] : []),
      );
    }
  }

  followCamera(): void {
    const { drawn, stage } = this;
    if (!drawn || drawn !== stage.picture) {
      return;
    }
    const [whole, { viewport }] = [drawn.rectangle, stage.camera];
    this.element.hidden = !this.isOn || (whole.width <= viewport.width && whole.height <= viewport.height);
    const [across, down] = whole.width > whole.height ? [LONG, SHORT] : [SHORT, LONG];
    const scale = Math.min(
      Math.min(across.pixels, across.share * viewport.width) / whole.width,
      Math.min(down.pixels, down.share * viewport.height) / whole.height,
    );
    this.sheet.style.width = `${Math.max(LEAST_PIXELS, whole.width * scale)}px`;
    this.sheet.style.height = `${Math.max(LEAST_PIXELS, whole.height * scale)}px`;
    const gaps = [
      (viewport.top - whole.top) / whole.height,
      (whole.right - viewport.right) / whole.width,
      (whole.bottom - viewport.bottom) / whole.height,
      (viewport.left - whole.left) / whole.width,
    ];
    this.sight.style.inset = gaps.map((gap) => `${100 * Math.max(0, Math.min(gap, 1))}%`).join(" ");
  }

  private drag(first: PointerEvent): void {
    const { stage } = this;
    const move = ({ clientX, clientY }: PointerEvent): void => {
      const [map, whole] = [this.map.getBoundingClientRect(), stage.picture?.rectangle ?? new DOMRect()];
      const share = (offset: number, length: number): number => Math.max(0, Math.min(offset / length, 1));
      const x = whole.x + whole.width * share(clientX - map.x, map.width);
      const y = whole.y + whole.height * share(clientY - map.y, map.height);
      stage.camera.lookAt(new DOMRect(x, y));
    };
    stage.element.focus();
    stage.moveCamera(() => move(first));
    this.element.setPointerCapture(first.pointerId);
    this.element.onpointermove = move;
    this.element.onlostpointercapture = () => (this.element.onpointermove = null);
  }
}

/** A line of no length. Its round ends make a dot whose size does not depend on the map's scale. */
function dot(picture: Picture, id: string, className: string, stroke = ""): SVGPathElement {
  const { x, y } = picture.middleOf(id);
  return svgElement("path", { class: className, d: `M${x} ${y}h0`, stroke });
}
