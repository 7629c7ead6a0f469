/** The graph panel. It shows what the server draws, and knows nothing of ONNX. */

import { Colours } from "./colours";
import { element } from "./dom";
import { Host } from "./host";
import { Hover } from "./hover";
import { listenToInput } from "./input";
import { Minimap } from "./minimap";
import { Search } from "./search";
import { Sidebar } from "./sidebar";
import { Stage } from "./stage";
import { Toolbar } from "./toolbar";

const host = new Host();
const stage = new Stage(host);
stage.refresh();

const search = new Search(host, stage);
const colours = new Colours(host, stage);
const sidebar = new Sidebar(host, stage, colours.ranking);
const minimap = new Minimap(host, stage);
const hover = new Hover(stage);
const toolbar = new Toolbar(host, stage, search.element, colours, minimap, () => sidebar.toggle());
const scene = element("div", "scene", stage.element, stage.status.element, minimap.element, hover.element);
document.body.append(toolbar.element, element("main", "", scene, sidebar.element));

stage.onView = (view) => {
  toolbar.update(view);
  colours.update(view);
};
stage.onSelection = () => {
  sidebar.update();
  colours.markSelection();
  minimap.markSelection();
};
stage.onCamera = () => {
  minimap.followCamera();
  hover.hide();
};
stage.onPainted = () => minimap.draw();
stage.onHistory = () => toolbar.updateHistory();
host.onNotice = (notice) => {
  if (notice.event === "cursor") {
    stage.followCursor(notice.target);
  } else if (notice.event === "reveal") {
    stage.goTo(notice.target);
  } else if (notice.event === "options") {
    sidebar.open();
    stage.setOptions(notice.options);
  } else {
    stage.refresh();
  }
};
listenToInput(stage);

// VS Code sets the theme's kind again whenever it sends styles, also when the kind is the same.
let theme = document.body.dataset.vscodeThemeKind;
new MutationObserver(() => {
  if (theme !== document.body.dataset.vscodeThemeKind) {
    theme = document.body.dataset.vscodeThemeKind;
    stage.refresh();
  }
}).observe(document.body, { attributeFilter: ["data-vscode-theme-kind"] });

addEventListener("focus", () => document.activeElement === document.body && stage.element.focus());
addEventListener("keydown", (event) => {
  const isFind = event.key === "f" && (event.ctrlKey || event.metaKey) && !event.shiftKey;
  if (isFind || (event.key === "/" && !(event.target instanceof HTMLInputElement))) {
    event.preventDefault();
    search.focus();
  }
});
if (document.hasFocus()) {
  stage.element.focus();
}
