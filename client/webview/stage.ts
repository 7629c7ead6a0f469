import type { Options, Part, Target, View, ViewRequest } from "../src/preview/messages";
import { Camera } from "./camera";
import { svgElement } from "./dom";
import * as history from "./history";
import type { Host } from "./host";
import { LayoutWorker } from "./layout";
import { Picture } from "./picture";
import { flowsRight, lookAtStart, openOn, refitting, returnTo, viewpointOf, type Viewpoint } from "./place";
import { Status } from "./status";

/** Enough to find a spot again after an edit has removed some of its boxes. */
const SAVED_LANDMARKS = 8;
const SAVE_DELAY_MS = 100;

/** The history changes only once the picture is there, so a layout that is cancelled leaves no trace in it. */
interface Change {
  request?: Partial<ViewRequest>;
  /** The spot that a jump leaves. */
  from?: history.Spot;
  to?: history.Spot;
  /** How far `to` lies from `from` in the history, when the user goes back or forward. */
  steps?: number;
}

/** Holds the picture and the selection, and replaces the picture as the options or the model change. */
export class Stage {
  readonly element = svgElement("svg", {
    class: "stage empty",
    tabindex: 0,
    role: "application",
    "aria-label": "Graph",
  });
  readonly status = new Status();
  readonly camera: Camera;
  picture: Picture | undefined;
  options: Options;
  selected: Target | undefined;
  /** The ids of the parts that draw the selection. */
  marked: string[] = [];
  onView: (view: View) => void = () => undefined;
  onSelection: () => void = () => undefined;
  onHistory: () => void = () => undefined;
  onCamera: () => void = () => undefined;
  /** Comes after the frame that shows a new picture, for work that must not delay it. */
  onPainted: () => void = () => undefined;

  private readonly world = svgElement("g");
  private readonly layout = new LayoutWorker(document.body.dataset.assets ?? "");
  private latest = 0;
  /** What the user asked for last, until it is drawn. A refresh must not lose it. */
  private pending: Change = {};
  private history: history.History;
  /** Whether the last jump followed the text's cursor. A run of those is one step to go back. */
  private isFollowing = false;
  private saveTimer: number | undefined;

  constructor(private readonly host: Host) {
    this.element.append(this.world);
    this.camera = new Camera(this.element, this.world, () => this.onMoved());
    this.options = host.saved.options ?? {};
    this.selected = host.saved.selected;
    this.history = host.saved.history ?? history.NO_HISTORY;
  }

  /** Draws the same view again, for a model or a theme that has changed. */
  refresh(): void {
    void this.show(this.pending);
  }

  setOptions(options: Options): void {
    const [from, before] = [this.departure(), history.whereaboutsIn(this.options)];
    this.options = { ...this.options, ...options };
    const isJump = !history.isSame(before, history.whereaboutsIn(this.options));
    void this.show(isJump ? { from } : this.pending);
  }

  /** Selects something that may be out of sight, inside closed modules or in another graph. */
  goTo(target: Target, unhide = true): void {
    this.jump(target, { reveal: target, unhide });
  }

  /** Goes to what a link names, and takes the text's cursor along. */
  follow(target: Target, unhide = true): void {
    this.goTo(target, unhide);
    this.showInText(false);
  }

  followCursor(target: Target): void {
    const from = this.isFollowing ? this.pending.from : this.departure();
    const isFollowing = this.isFollowing || target !== this.selected;
    this.selected = target;
    void this.show({ request: { reveal: target }, from });
    this.isFollowing = isFollowing;
  }

  goToOpening(): void {
    this.goToSpot(history.OPENING);
  }

  /** Goes back by -1, and forward by 1. */
  travel(step: number): void {
    const steps = (this.pending.steps ?? 0) + step;
    const to = this.spotAt(steps);
    if (to) {
      this.goToSpot(to, steps);
      this.showInText(false);
    }
  }

  canTravel(step: number): boolean {
    return Boolean(this.spotAt((this.pending.steps ?? 0) + step));
  }

  /** Makes a move of the camera a jump, from which the user can go back. */
  moveCamera(move: () => void): void {
    const from = this.spot;
    move();
    this.isFollowing = false;
    this.remember({ from });
  }

  goToStart(): void {
    if (this.picture) {
      lookAtStart(this.picture, this.camera);
    }
  }

  /** `target` may be that of a row on the part's card. */
  select(part: Part | undefined, target = part?.target): void {
    this.selected = target;
    this.isFollowing = false;
    this.mark(
      this.picture?.view.parts.filter(({ target }) => target === part?.target).map(({ id }) => id) ?? [],
    );
    if (part) {
      this.showInText(false);
    }
  }

  /** Opens or closes a module, or enters a node's first graph. */
  activate(part: Part): void {
    if (part.kind === "open" || part.kind === "closed") {
      this.jump(part.target, part.kind === "open" ? { close: part.target } : { open: part.target });
    } else if (part.entrances[0]) {
      this.goTo(part.entrances[0].target);
    }
  }

  showInText(shouldOpen: boolean): void {
    if (this.selected) {
      this.report(this.host.ask("showInText", { target: this.selected, shouldOpen }));
    }
  }

  report(work: Promise<unknown>): void {
    work.catch((error: Error) => this.status.tell("error", error.message));
  }

  /** Where the user is. Before the first picture, that is where it would have opened. */
  private get spot(): history.Spot {
    const { picture, camera, selected } = this;
    const whereabouts = history.whereaboutsIn(picture?.view.options ?? this.options);
    const viewpoint = picture
      ? viewpointOf(picture, camera, selected, SAVED_LANDMARKS)
      : this.host.saved.viewpoint;
    return { whereabouts, selected, viewpoint };
  }

  private spotAt(steps: number): history.Spot | undefined {
    return steps === 0 ? this.pending.from : history.spotAt(this.history, steps);
  }

  /** The spot that a jump leaves now. One that overtakes another leaves the same spot. */
  private departure(): history.Spot {
    return this.pending.from ?? this.spot;
  }

  private jump(selected: Target, request: Partial<ViewRequest>): void {
    const from = this.departure();
    this.selected = selected;
    void this.show({ request, from });
  }

  private goToSpot(to: history.Spot, steps?: number): void {
    const from = this.departure();
    this.options = { ...this.options, ...to.whereabouts };
    this.selected = to.selected;
    void this.show({ from, to, steps });
  }

  private remember({ from, steps }: Change): void {
    if (from && steps !== undefined) {
      this.history = history.afterSteps(this.history, from, steps);
    } else if (from && !history.isSame(from, this.spot)) {
      this.history = history.afterJump(this.history, from);
    }
    this.host.save({ history: this.history });
    this.onHistory();
  }

  private onMoved(): void {
    this.picture?.keepTitlesInSight(this.camera.place);
    this.onCamera();
    clearTimeout(this.saveTimer);
    this.saveTimer = setTimeout(() => this.host.save({ viewpoint: this.spot.viewpoint }), SAVE_DELAY_MS);
  }

  private async show(change: Change): Promise<void> {
    this.isFollowing &&= !change.from || change === this.pending;
    const turn = ++this.latest;
    this.pending = change;
    this.element.ariaBusy = "true";
    try {
      const picture = await this.draw(change, () => turn === this.latest);
      if (picture && turn === this.latest) {
        this.present(picture, change);
        this.finish();
        this.remember(change);
      }
    } catch (error) {
      if (turn === this.latest) {
        this.element.classList.add("stale");
        this.status.tell("error", (error as Error).message, () => void this.show(change));
        this.finish();
      }
    }
  }

  private async draw(change: Change, isWanted: () => boolean): Promise<Picture | undefined> {
    const cancel = (): void => this.cancel(change);
    this.status.busy("Reading the model…", cancel);
    const options = { ...this.options, theme: currentTheme() };
    const view = await this.host.ask("view", { ...change.request, options, selected: this.selected });
    if (!isWanted()) {
      return undefined;
    }
    // Half-typed text would make the picture jump about, so the last whole one stays.
    if (view.is_partial && this.picture && !this.picture.view.is_partial) {
      this.element.classList.add("stale");
      this.status.tell("info", `Waiting for the text to be complete: ${view.notice}`);
      return void this.finish();
    }
    if (view.dot === this.picture?.view.dot) {
      return Object.assign(this.picture, { view });
    }
    this.status.busy(`Laying out ${view.summary}…`, cancel);
    const svg = await this.layout.layOut(view.dot);
    return svg === undefined ? undefined : new Picture(view, svg);
  }

  private present(picture: Picture, { request, to }: Change): void {
    const [{ view }, before] = [picture, this.picture];
    const isOtherScene = before && sceneOf(before.view) !== sceneOf(view);
    const viewpoint = to ? to.viewpoint : isOtherScene ? undefined : this.viewpoint();
    const isRecoloured = before && !isOtherScene && !to && before.view.options.colour !== view.options.colour;
    const refit = isRecoloured ? refitting(before, this.camera) : undefined;
    // The toolbar comes first, since its height decides how much room the picture has.
    this.onView(view);
    if (picture !== before) {
      this.replacePicture(picture);
    }
    if ((to || picture !== before) && !(viewpoint && returnTo(viewpoint, picture, this.camera))) {
      openOn(picture, this.camera);
    }
    refit?.(picture);
    this.options = view.options;
    this.host.save({ options: view.options });
    this.element.classList.remove("stale", "empty");
    this.status.tell("info", view.notice);
    this.mark(view.marked);
    const [first] = view.marked;
    if (first && !to && (request?.reveal || isOtherScene)) {
      this.camera.bringIntoSight(() => picture.rectangleOf(first));
    } else if (first && request?.open) {
      this.camera.uncover(picture.rectangleOf(first), flowsRight(picture));
    } else if (!first && request?.reveal) {
      this.offerWayOut(view, request);
    }
  }

  private viewpoint(): Viewpoint | undefined {
    return this.picture ? viewpointOf(this.picture, this.camera, this.selected) : this.host.saved.viewpoint;
  }

  /** A cut stays when the user goes to something outside it, since that may be meant as its next end. */
  private offerWayOut({ focus, breadcrumbs }: View, request: Partial<ViewRequest>): void {
    if (focus && request.reveal !== breadcrumbs.at(-1)?.target) {
      const leave = (): void => {
        const from = this.departure();
        this.options = { ...this.options, ...focus.choices.at(-1)?.options };
        void this.show({ request: { reveal: this.selected, unhide: true }, from });
      };
      this.status.tell("info", "The selection lies outside this view.", leave, "Show it in the whole graph");
    }
  }

  private replacePicture(picture: Picture): void {
    this.picture = picture;
    this.world.replaceChildren(picture.root);
    picture.addHandles();
    requestAnimationFrame(() =>
      setTimeout(() => {
        // The benchmark reads this mark.
        performance.mark("painted");
        this.onPainted();
      }),
    );
  }

  private mark(ids: string[]): void {
    this.marked = ids;
    this.picture?.mark(ids);
    this.element.setAttribute("aria-activedescendant", ids[0] ?? "");
    this.host.save({ selected: this.selected });
    this.onSelection();
  }

  private cancel(change: Change): void {
    const wanted = this.options;
    this.latest++;
    this.layout.cancel();
    this.options = this.picture?.view.options ?? {};
    this.finish();
    this.status.tell("info", "The layout was cancelled.", () => {
      this.options = wanted;
      void this.show(change);
    });
    if (this.picture) {
      this.onView(this.picture.view);
    }
  }

  private finish(): void {
    this.pending = {};
    this.element.ariaBusy = "false";
  }
}

/** Between pictures of one scene the user keeps their place. Another scene starts at its inputs. */
function sceneOf({ options, focus }: View): string {
  return JSON.stringify([options.graph, options.direction, focus?.title]);
}

function currentTheme(): string {
  return document.body.dataset.vscodeThemeKind?.replace("vscode-", "") ?? "light";
}
