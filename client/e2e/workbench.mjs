import assert from "node:assert/strict";
import path from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";

export const PATIENCE_MS = Number(process.env.PATIENCE_MS ?? 60_000);
const POLL_MS = 50;

/** What a user does in VS Code. Each action waits for the state that it needs, and then happens once. */
export class Workbench {
  constructor(page, screenshots) {
    this.page = page;
    this.screenshots = screenshots;
  }

  /** The content of the visible webview. */
  get webview() {
    return this.page.frameLocator("iframe.webview.ready:visible").frameLocator("#active-frame");
  }

  get editor() {
    return this.page.locator(".editor-group-container.active .monaco-editor:visible").first();
  }

  line(text) {
    return this.editor.locator(".view-line", { hasText: text }).first();
  }

  tab(name) {
    return this.page.locator(".tab", { hasText: name });
  }

  /** A row of the quick pick. */
  row(text) {
    return this.page.locator(".quick-input-list .monaco-list-row:visible", { hasText: text });
  }

  status(icon) {
    return this.page.locator(".statusbar-item", { hasText: "ONNX" }).locator(`.codicon-${icon}`);
  }

  notification(text) {
    return this.page.locator(".notification-list-item", { hasText: text });
  }

  problem(text) {
    return this.page.locator(".markers-panel .monaco-list-row", { hasText: text });
  }

  /** Rows move as problems arrive and as a filter takes hold, so the row is found and hit in one step. */
  async openProblem(text, click = "click") {
    await this.problem(text).first().dispatchEvent(click);
  }

  /** Waits until `observe`, which must only look, gives `expected`. */
  async becomes(observe, expected, message) {
    const deadline = Date.now() + PATIENCE_MS;
    let found;
    while (!isDeepStrictEqual((found = await observe()), expected) && Date.now() < deadline) {
      await sleep(POLL_MS);
    }
    assert.deepEqual(found, expected, message);
  }

  /** Until it has read the extensions, VS Code's menus and palette lack their commands, and stay so while open. */
  async hasStarted() {
    await this.page.waitForFunction(() =>
      ["code/didStartWorkbench", "code/didLoadExtensions"].every(
        (mark) => performance.getEntriesByName(mark).length > 0,
      ),
    );
  }

  async serverIsRunning(timeout) {
    await this.status("check").waitFor({ timeout });
  }

  async command(title) {
    await this.#quickOpen(`>${title}`);
    await this.pick(title);
  }

  /** The command stores the open tabs first. The browser's own reload may bring back those of a moment ago. */
  async reload() {
    await Promise.all([this.page.waitForEvent("load"), this.command("Developer: Reload Window")]);
    await this.hasStarted();
    await this.#webviewsHaveLoaded();
  }

  async openFile(name) {
    const label = this.page.getByText(path.basename(name), { exact: true });
    await this.#quickOpen(name);
    await this.#choose(this.row().filter({ has: label }));
    await this.page.locator(".editor-group-container.active .tab.active", { has: label }).waitFor();
    await this.#webviewsHaveLoaded();
  }

  async closePanel() {
    const panel = this.page.locator(".part.panel");
    await panel.getByRole("button", { name: "Hide Panel" }).click();
    await panel.waitFor({ state: "hidden" });
  }

  async closeAllEditors() {
    await this.command("View: Close All Editors");
    await this.becomes(() => this.tab().count(), 0, "Tabs are still open");
  }

  /** Does an `action` that shows another webview. Until that is there, `webview` would be the one that leaves. */
  async opening(action) {
    await this.#webviewsHaveLoaded();
    const before = await this.page.evaluate(webviewsOnShow);
    await action();
    const isNew = (name) => name !== null && !before.includes(name);
    const hasOpened = async () => (await this.page.evaluate(webviewsOnShow)).some(isNew);
    await this.becomes(hasOpened, true, "No other webview opened");
  }

  async explorerMenu(name, title) {
    await this.#webviewsHaveLoaded();
    await this.page
      .locator(".explorer-folders-view")
      .getByText(name, { exact: true })
      .click({ button: "right" });
    const item = this.page.locator(".monaco-menu .action-item", { hasText: title });
    // A menu ignores clicks for a moment after it opens, and shows no sign of that. It takes keys at once.
    await item.hover();
    await item.and(this.page.locator(".focused")).waitFor();
    await this.page.keyboard.press("Enter");
    await item.waitFor({ state: "hidden" });
  }

  async renameFile(name, newName) {
    await this.explorerMenu(name, "Rename...");
    await this.page.locator(".explorer-folders-view input").fill(newName);
    await this.page.keyboard.press("Enter");
  }

  async pick(text) {
    await this.#choose(this.row(text));
  }

  /** Ends a review with `choice`. Its diff closes, and hands the focus to the tab behind it. */
  async acceptReview(choice) {
    const diff = this.page.locator(".monaco-diff-editor:visible").first();
    await diff.waitFor();
    await this.pick(choice);
    await diff.waitFor({ state: "hidden" });
    await this.#webviewsHaveLoaded();
  }

  /** The dialog shows its button before it has listed the folder and filled in the name. */
  async saveAsSuggested() {
    const dialog = this.page.locator(".quick-input-widget");
    await this.row().first().waitFor();
    const hasName = async () => /\.\w+$/.test(await dialog.locator(".quick-input-box input").inputValue());
    await this.becomes(hasName, true, "The dialog suggests no name");
    await dialog.locator(".monaco-button", { hasText: "OK" }).click();
  }

  /** The middle of the first `text` that the active editor shows. */
  async pointOf(text) {
    return this.#mouseAt(text, []);
  }

  /** Puts the cursor in `text`. */
  async click(text) {
    await this.#webviewsHaveLoaded();
    await this.#mouseAt(text, ["pointerdown", "mousedown", "pointerup", "mouseup"]);
  }

  /** Rests the mouse on `text`, and returns the text of the hover once it has `expected`. */
  async hover(text, expected) {
    await this.#mouseAt(text, ["mousemove"]);
    const hover = this.page.locator(".monaco-hover:visible", { hasText: expected });
    await hover.waitFor();
    return hover.innerText();
  }

  /** Applies a quick fix at `text`. */
  async quickFix(text, title) {
    await this.click(text);
    // VS Code asks for actions by itself after the cursor has moved, which cancels a request that is under way.
    await this.editor
      .locator(".lightBulbWidget:visible, [class*=codicon-gutter-lightbulb]")
      .first()
      .waitFor();
    await this.page.keyboard.press("Control+Period");
    const row = this.page.locator(".action-widget .monaco-list-row", { hasText: title }).first();
    // An invisible layer shields the menu from clicks until the mouse has moved.
    await row.hover({ force: true });
    await row.click({ force: true });
  }

  async screenshot(name) {
    const file = path.join(this.screenshots, `${name.replace(/\W+/g, "-")}.png`);
    await this.page.screenshot({ path: file });
    return file;
  }

  async #quickOpen(typed) {
    await this.page.locator(".quick-input-widget").waitFor({ state: "hidden" });
    await this.#webviewsHaveLoaded();
    // A click on the title bar works wherever the focus is. A webview passes keys on only some time later.
    await this.page.locator(".command-center-quick-pick").click();
    await this.page.locator(".quick-input-box input").fill(typed);
  }

  /** A quick pick replaces its rows as results come in, which loses a click that is between press and release. */
  async #choose(rows) {
    await rows.first().dispatchEvent("click");
  }

  /** VS Code gives a webview the focus once it has loaded, which shuts any menu or quick pick opened since. */
  async #webviewsHaveLoaded() {
    const isLoading = async () => (await this.page.evaluate(webviewsOnShow)).includes(null);
    await this.becomes(isLoading, false, "A webview did not load");
  }

  async #mouseAt(text, events) {
    // Out of the editor, the real mouse ends the last hover, and starts none when the text moves under it.
    await this.page.mouse.move(0, 0);
    await this.page.locator(".monaco-editor .monaco-hover:visible").first().waitFor({ state: "hidden" });
    await this.line(text).waitFor();
    return this.editor.evaluate(sendMouseEvents, { text, events });
  }
}

/** Runs in the page. For each editor that shows a webview, gives the name of its frame, or null while it loads. */
function webviewsOnShow() {
  const editors = [...document.querySelectorAll("[id^=webview-editor-element-]")];
  return editors
    .filter((editor) => editor.checkVisibility())
    .map(({ id }) => {
      const frames = document.querySelectorAll(
        `[data-parent-flow-to-element-id="${id}"] iframe.webview.ready`,
      );
      const frame = [...frames].find((each) => each.checkVisibility({ visibilityProperty: true }));
      return frame?.contentDocument?.getElementById("active-frame") ? frame.name : null;
    });
}

/** Runs in the page. Lenses and hints move the text whenever they arrive, so it is found and hit in one step. */
function sendMouseEvents(editor, { text, events }) {
  const find = (line) => line.textContent.replaceAll("\u00a0", " ").indexOf(text);
  const locate = () => {
    const line = [...editor.querySelectorAll(".view-line")].find((each) => find(each) >= 0);
    let offset = find(line) + (text.length >> 1);
    const walker = document.createTreeWalker(line, NodeFilter.SHOW_TEXT);
    while (walker.nextNode() && offset >= walker.currentNode.length) {
      offset -= walker.currentNode.length;
    }
    const range = document.createRange();
    range.setStart(walker.currentNode, offset);
    range.setEnd(walker.currentNode, offset + 1);
    const { x, y, width, height } = range.getBoundingClientRect();
    return [x + width / 2, y + height / 2];
  };
  const send = (type, [clientX, clientY]) => {
    const init = { clientX, clientY, bubbles: true, cancelable: true, view: window, detail: 1 };
    document.elementFromPoint(clientX, clientY).dispatchEvent(new PointerEvent(type, init));
  };
  // The editor draws what is pending, such as new colours, on its next mouse event, and so loses that event.
  if (events.length > 0) {
    send("mousemove", locate());
  }
  const point = locate();
  events.forEach((type) => send(type, point));
  return point;
}

/**
 * Gives a `test` that keeps a screenshot of how it ended. Each scenario starts where the last one ended,
 * so those after a failure are skipped.
 */
export function scenariosIn(workbench) {
  let failed;
  return (name, body) =>
    test(name, async (context) => {
      if (failed !== undefined) {
        return context.skip(`"${failed}" failed`);
      }
      try {
        await body();
      } catch (error) {
        failed = name;
        throw error;
      } finally {
        const file = await workbench()?.screenshot(name);
        if (failed === name && file) {
          context.diagnostic(`See ${file}`);
        }
      }
    });
}
