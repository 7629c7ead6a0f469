import type { View } from "../src/preview/messages";
import type { Colours } from "./colours";
import { button, element, fill, icon, iconButton } from "./dom";
import { exportPicture, type Format } from "./exporting";
import type { Host } from "./host";
import { ZOOM_STEP } from "./input";
import type { Minimap } from "./minimap";
import type { Stage } from "./stage";

/** Each switch's label, its option, and the option's values for on and off. */
const SWITCHES: [string, string, unknown, unknown][] = [
  ["Detailed cards", "detail", "detailed", "compact"],
  ["Weights", "weights", true, false],
  ["Constants", "constants", true, false],
  ["Shape arithmetic", "shape_arithmetic", true, false],
  ["Argument names", "argument_names", true, false],
  ["Shapes on edges", "edge_shapes", true, false],
  ["Left to right", "direction", "right", "down"],
];
const FORMATS: Format[] = ["svg", "png", "dot"];

/** The bar above the picture, and below it the one that says what a focus view shows. */
export class Toolbar {
  readonly element: HTMLElement;
  private readonly breadcrumbs = Object.assign(element("nav", "breadcrumbs"), { ariaLabel: "Graphs" });
  private readonly focus = Object.assign(element("div", "focus"), { hidden: true });
  private readonly back = iconButton("arrow-left", "Back (Alt+Left)", () => this.travel(-1));
  private readonly forward = iconButton("arrow-right", "Forward (Alt+Right)", () => this.travel(1));
  private readonly checkboxes = SWITCHES.map(() => Object.assign(element("input", ""), { type: "checkbox" }));

  constructor(
    private readonly host: Host,
    private readonly stage: Stage,
    search: HTMLElement,
    colours: Colours,
    minimap: Minimap,
    toggleSidebar: () => void,
  ) {
    const { camera } = stage;
    const exports = FORMATS.map((format) =>
      button("item", () => stage.report(this.export(format)), `Export as ${format.toUpperCase()}…`),
    );
    const bar = element(
      "div",
      "bar",
      this.back,
      this.forward,
      iconButton("home", "Back to the opening view (O)", () => stage.goToOpening()),
      this.breadcrumbs,
      search,
      element(
        "div",
        "zoom",
        iconButton("zoom-out", "Zoom out (-)", () => camera.zoomBy(1 / ZOOM_STEP)),
        iconButton("zoom-in", "Zoom in (+)", () => camera.zoomBy(ZOOM_STEP)),
      ),
      iconButton("screen-full", "Fit (F)", () => stage.moveCamera(() => camera.fit())),
      menu("symbol-color", "Colour by", [colours.choices]),
      menu("settings", "Show or hide", [...this.switches(), minimapSwitch(minimap)]),
      menu("desktop-download", "Export", exports),
      iconButton("layout-sidebar-right", "Sidebar", toggleSidebar),
    );
    this.element = element("header", "", bar, this.focus, colours.legend);
    this.updateHistory();
  }

  updateHistory(): void {
    this.back.disabled = !this.stage.canTravel(-1);
    this.forward.disabled = !this.stage.canTravel(1);
  }

  update({ breadcrumbs, summary, focus, options, shows_shape_arithmetic }: View): void {
    const crumbs = breadcrumbs.flatMap(({ label, target }, index) => [
      index > 0 && icon("chevron-right"),
      button("crumb", () => this.stage.goTo(target), label),
    ]);
    fill(this.breadcrumbs, ...crumbs, element("span", "detail", summary));

    const shown: typeof options = { ...options, shape_arithmetic: shows_shape_arithmetic };
    SWITCHES.forEach(([, name, on], index) =>
      Object.assign(this.checkboxes[index] ?? {}, { checked: shown[name] === on }),
    );

    this.focus.hidden = !focus;
    const choices = focus?.choices.map((choice) =>
      button("plain", () => this.stage.setOptions(choice.options), choice.title),
    );
    const save = (): void => this.stage.report(this.host.ask("saveFocus", { options }));
    fill(
      this.focus,
      icon("target"),
      Object.assign(element("span", "title", focus?.title), { title: focus?.title }),
      focus?.can_save && button("plain", save, "Save as model…"),
      ...(choices ?? []),
    );
  }

  /** The button may be disabled at the end of the way, and would take the keys with it. */
  private travel(step: number): void {
    this.stage.element.focus();
    this.stage.travel(step);
  }

  private switches(): HTMLElement[] {
    return SWITCHES.map(([label, name, on, off], index) => {
      const checkbox = this.checkboxes[index];
      checkbox?.addEventListener("change", () =>
        this.stage.setOptions({ [name]: checkbox.checked ? on : off }),
      );
      return element("label", "item", checkbox, label);
    });
  }

  private async export(format: Format): Promise<void> {
    this.stage.element.focus();
    if (this.stage.picture) {
      await this.host.ask("savePicture", { format, base64: await exportPicture(this.stage.picture, format) });
    }
  }
}

function minimapSwitch(minimap: Minimap): HTMLElement {
  const checkbox = Object.assign(element("input", ""), { type: "checkbox", checked: minimap.isOn });
  checkbox.onchange = () => (minimap.isOn = checkbox.checked);
  return element("label", "item", checkbox, "Minimap");
}

/** A list under a button. It stays open while the focus is in it. */
function menu(iconName: string, title: string, items: HTMLElement[]): HTMLElement {
  const popup = Object.assign(element("div", "popup", ...items), { hidden: true, tabIndex: -1 });
  const opener = iconButton(iconName, title, () => (popup.hidden = !popup.hidden));
  const whole = element("div", "menu", opener, popup);
  whole.addEventListener(
    "focusout",
    (event) => (popup.hidden ||= !whole.contains(event.relatedTarget as Node | null)),
  );
  whole.addEventListener("keydown", (event) => {
    if (event.key === "Escape") {
      opener.focus();
      popup.hidden = true;
    }
  });
  return whole;
}
