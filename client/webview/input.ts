/** The mouse and the keyboard on the picture. */

import { neighbourOf } from "./place";
import { rowAt } from "./rows";
import type { Stage } from "./stage";

export const ZOOM_STEP = 1.25;
const PAN_PIXELS = 80;
/** The mouse's back and forward buttons, and the keys that do the same with Alt. */
const TRAVEL: Record<string, number | undefined> = { 3: -1, 4: 1, ArrowLeft: -1, ArrowRight: 1 };
const ARROWS: Record<string, [number, number] | undefined> = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
};

export function listenToInput(stage: Stage): void {
  stage.element.addEventListener("click", (event) => onClick(stage, event));
  stage.element.addEventListener("keydown", (event) => {
    const action = event.ctrlKey || event.metaKey || event.altKey ? undefined : actionOf(stage, event);
    if (action) {
      event.preventDefault();
      action();
    }
  });
  document.addEventListener("mouseup", (event) => travel(stage, TRAVEL[event.button], event));
  document.addEventListener("keydown", (event) => {
    const isChord = event.altKey && !event.ctrlKey && !event.metaKey && !event.shiftKey;
    if (isChord && event.key.startsWith("Arrow") && !(event.target instanceof HTMLInputElement)) {
      travel(stage, TRAVEL[event.key], event);
    }
  });
}

/** Where the graph's history ends, the event goes on to VS Code, which has a history of editors. */
function travel(stage: Stage, step: number | undefined, event: Event): void {
  if (step && stage.canTravel(step)) {
    event.preventDefault();
    event.stopPropagation();
    stage.travel(step);
  }
}

function onClick(stage: Stage, event: MouseEvent): void {
  const clicked = event.target as Element;
  const part = stage.picture?.partAt(clicked);
  const entrance = clicked.getAttribute("data-entrance");
  const isToggle = Boolean(clicked.closest(".toggle"));
  stage.element.focus();
  if (entrance) {
    stage.goTo(entrance);
  } else if (part && event.detail === (isToggle ? 1 : 2) && (isToggle || part.target === stage.selected)) {
    stage.activate(part);
  } else if (event.detail <= 1) {
    stage.select(part, rowAt(clicked, event.clientY));
  }
}

function actionOf(stage: Stage, { key, shiftKey }: KeyboardEvent): (() => void) | undefined {
  const { camera } = stage;
  const arrow = ARROWS[key];
  if (arrow) {
    const [right, down] = arrow;
    return shiftKey
      ? () => camera.panBy(-right * PAN_PIXELS, -down * PAN_PIXELS)
      : () => step(stage, right, down);
  }
  const current = stage.picture?.part(stage.marked[0]);
  const actions: Record<string, () => void> = {
    "+": () => camera.zoomBy(ZOOM_STEP),
    "=": () => camera.zoomBy(ZOOM_STEP),
    "-": () => camera.zoomBy(1 / ZOOM_STEP),
    f: () => stage.moveCamera(() => camera.fit()),
    o: () => stage.goToOpening(),
    t: () => stage.showInText(true),
    Home: () => stage.moveCamera(() => stage.goToStart()),
    PageUp: () => camera.panBy(0, camera.viewport.height * 0.8),
    PageDown: () => camera.panBy(0, -camera.viewport.height * 0.8),
    Enter: () => current && stage.activate(current),
    Backspace: () => goOutward(stage),
    Escape: () => stage.select(undefined),
  };
  return actions[key];
}

function step(stage: Stage, right: number, down: number): void {
  const { picture } = stage;
  if (!picture) {
    return;
  }
  const current = picture.part(stage.marked[0]);
  const first = picture.part(picture.view.start[0]) ?? picture.boxes[0];
  const inside = current?.kind === "open" && picture.view.parts.find(({ parent }) => parent === current.id);
  const next = inside || (current ? neighbourOf(picture, current, right, down) : first);
  if (next) {
    stage.select(next);
    stage.camera.bringIntoSight(() => picture.rectangleOf(next.id));
  }
}

/** Closes the module around the selection, or where there is none, leaves the subgraph. */
function goOutward(stage: Stage): void {
  const current = stage.picture?.part(stage.marked[0]);
  const frame = current?.kind === "open" ? current : stage.picture?.part(current?.parent);
  const outer = stage.picture?.view.breadcrumbs.at(-2);
  if (frame) {
    stage.activate(frame);
  } else if (outer) {
    stage.goTo(outer.target);
  }
}
