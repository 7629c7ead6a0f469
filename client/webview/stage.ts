import type { Options, Part, Target, View, ViewRequest } from "../src/preview/messages";
import { Camera } from "./camera";
import { svgElement } from "./dom";
import type { Host } from "./host";
import { LayoutWorker } from "./layout";
import { Picture } from "./picture";
import { landmarksOf, returnTo, startOf } from "./place";
import { Status } from "./status";

type Change = Partial<ViewRequest>;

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

  private readonly world = svgElement("g");
  private readonly layout = new LayoutWorker(document.body.dataset.assets ?? "");
  private latest = 0;
  /** What the user asked for last, until it is drawn. A refresh must not lose it. */
  private pending: Change = {};

  constructor(private readonly host: Host) {
    this.element.append(this.world);
    this.camera = new Camera(this.element, this.world, (place) => {
      host.save({ place });
      this.picture?.keepTitlesInSight(place);
    });
    this.options = host.saved.options ?? {};
    this.selected = host.saved.selected;
  }

  /** Draws the same view again, for a model or a theme that has changed. */
  refresh(): void {
    void this.show(this.pending);
  }

  setOptions(options: Options): void {
    this.options = { ...this.options, ...options };
    void this.show({});
  }

  /** Selects something that may be out of sight, inside closed modules or in another graph. */
  goTo(target: Target, unhide = true): void {
    this.selected = target;
    void this.show({ reveal: target, unhide });
  }

  goToStart(): void {
    const { picture, camera } = this;
    if (picture) {
      camera.startAt(() => startOf(picture, camera.viewport));
    }
  }

  /** `target` may be that of a row on the part's card. */
  select(part: Part | undefined, target = part?.target): void {
    this.selected = target;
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
      this.selected = part.target;
      void this.show(part.kind === "open" ? { close: part.target } : { open: part.target });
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

  private async show(change: Change): Promise<void> {
    const turn = ++this.latest;
    this.pending = change;
    this.element.ariaBusy = "true";
    try {
      const picture = await this.draw(change, () => turn === this.latest);
      if (picture && turn === this.latest) {
        this.present(picture, change);
        this.finish();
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
    const view = await this.host.ask("view", { ...change, options, selected: this.selected });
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

  private present(picture: Picture, change: Change): void {
    const { view } = picture;
    const isOtherScene = this.picture && sceneOf(this.picture.view) !== sceneOf(view);
    // The toolbar comes first, since its height decides how much room the picture has.
    this.onView(view);
    if (picture !== this.picture) {
      this.replacePicture(picture, !isOtherScene);
    }
    this.options = view.options;
    this.host.save({ options: view.options });
    this.element.classList.remove("stale", "empty");
    this.status.tell("info", view.notice);
    this.mark(view.marked);
    const [first] = view.marked;
    if (first && (change.reveal || isOtherScene)) {
      this.camera.bringIntoSight(() => picture.rectangleOf(first));
    }
  }

  private replacePicture(picture: Picture, keepsPlace: boolean): void {
    const [before, { camera }, { place }] = [this.picture, this, this.host.saved];
    const landmarks = before && keepsPlace ? landmarksOf(before, camera, this.selected) : [];
    this.picture = picture;
    this.world.replaceChildren(picture.root);
    picture.addHandles();
    // The benchmark reads this mark, which comes right after the frame that shows the picture.
    requestAnimationFrame(() => setTimeout(() => performance.mark("painted")));
    if (!before && place) {
      camera.place = place;
    } else if (!returnTo(landmarks, picture, camera)) {
      this.goToStart();
    }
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
