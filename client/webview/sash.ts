import type { PaneSize } from "../src/preview/messages";
import { element } from "./dom";

const LEAST_PIXELS = 120;
const LEAST_SCENE_PIXELS = 120;
const KEY_PIXELS = 24;
const KEYS: Record<string, number | undefined> = { ArrowLeft: 1, ArrowUp: 1, ArrowRight: -1, ArrowDown: -1 };

/** The handle that resizes a pane at the right of its parent, or in a narrow window at its bottom. */
export function createSash(
  pane: HTMLElement,
  first: PaneSize,
  onResize: (size: PaneSize) => void,
): HTMLElement {
  const sash = Object.assign(element("div", "sash"), { tabIndex: 0, role: "separator" });
  sash.title = sash.ariaLabel = "Resize the sidebar";
  const size = { ...first };
  const side = (): keyof PaneSize => (sash.offsetWidth > sash.offsetHeight ? "height" : "width");
  const apply = (): void =>
    (["width", "height"] as const).forEach((each) =>
      pane.style.setProperty(`--${each}`, size[each] ? `${size[each]}px` : ""),
    );
  const resize = (pixels: number | undefined): void => {
    const most = (pane.parentElement?.getBoundingClientRect()[side()] ?? 0) - LEAST_SCENE_PIXELS;
    size[side()] = pixels === undefined ? pixels : Math.round(Math.max(LEAST_PIXELS, Math.min(pixels, most)));
    apply();
  };
  const finish = (): void => onResize({ ...size });

  sash.onpointerdown = (down) => {
    const start = pane.getBoundingClientRect()[side()];
    sash.setPointerCapture(down.pointerId);
    sash.onpointermove = ({ clientX, clientY }) =>
      resize(start + (side() === "width" ? down.clientX - clientX : down.clientY - clientY));
  };
  sash.onlostpointercapture = () => {
    sash.onpointermove = null;
    finish();
  };
  sash.ondblclick = () => {
    resize(undefined);
    finish();
  };
  sash.onkeydown = (event) => {
    const step = KEYS[event.key];
    if ((step || event.key === "Home") && !event.altKey) {
      event.preventDefault();
      resize(step && pane.getBoundingClientRect()[side()] + step * KEY_PIXELS);
      finish();
    }
  };
  new ResizeObserver(() => {
    const share = pane.getBoundingClientRect()[side()] / (side() === "width" ? innerWidth : innerHeight);
    sash.ariaOrientation = side() === "width" ? "vertical" : "horizontal";
    sash.ariaValueNow = String(Math.round(100 * share));
  }).observe(pane);
  apply();
  return sash;
}
