import assert from "node:assert/strict";
import path from "node:path";
import { test } from "node:test";

/** What a user does in VS Code. */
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

  status(icon) {
    return this.page.locator(".statusbar-item", { hasText: "ONNX" }).locator(`.codicon-${icon}`);
  }

  notification(text) {
    return this.page.locator(".notification-list-item", { hasText: text });
  }

  problem(text) {
    return this.page.locator(".markers-panel .monaco-list-row", { hasText: text });
  }

  async serverIsRunning(timeout) {
    await this.status("check").waitFor({ timeout });
  }

  async command(title) {
    await this.#quickOpen(`>${title}`, title);
  }

  async openFile(name) {
    await this.#quickOpen(name, path.basename(name));
    await this.page
      .locator(".tab.active", { hasText: path.basename(name) })
      .first()
      .waitFor();
  }

  async explorerMenu(name, title) {
    const file = this.page.locator(".explorer-folders-view").getByText(name, { exact: true });
    const item = this.page.locator(".monaco-menu .action-item", { hasText: title });
    await this.eventually(async () => {
      await file.click({ button: "right", timeout: 5000 });
      // A menu ignores the mouse for a moment after it opens.
      await item.click({ delay: 200, timeout: 5000 });
      await item.waitFor({ state: "hidden", timeout: 5000 });
    });
  }

  async pick(text) {
    await this.page.locator(".quick-input-list .monaco-list-row", { hasText: text }).first().click();
  }

  /** The middle of the first `text` that the active editor shows. */
  async pointOf(text) {
    await this.editor.locator(".view-line", { hasText: text }).first().waitFor();
    // The editor replaces a line's element when it redraws, so the line is found and measured in one step.
    return this.editor.evaluate((editor, wanted) => {
      const find = (line) => line.textContent.replaceAll("\u00a0", " ").indexOf(wanted);
      const element = [...editor.querySelectorAll(".view-line")].find((line) => find(line) >= 0);
      let offset = find(element) + (wanted.length >> 1);
      const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
      while (walker.nextNode() && offset >= walker.currentNode.length) {
        offset -= walker.currentNode.length;
      }
      const range = document.createRange();
      range.setStart(walker.currentNode, offset);
      range.setEnd(walker.currentNode, offset + 1);
      const { x, y, width, height } = range.getBoundingClientRect();
      return [x + width / 2, y + height / 2];
    }, text);
  }

  /** Puts the cursor in `text`. A lens or a hint that appears meanwhile moves it, so the place is checked. */
  async click(text) {
    await this.eventually(async () => {
      await this.page.mouse.click(...(await this.pointOf(text)));
      await this.page.waitForTimeout(200);
      const cursor = await this.editor
        .locator(".cursor")
        .first()
        .evaluate((it) => it.getBoundingClientRect().toJSON());
      const [x, y] = await this.pointOf(text);
      const isThere = cursor.top < y && y < cursor.bottom && Math.abs(cursor.left - x) < cursor.height / 2;
      assert.ok(isThere, `the cursor is in ${text}`);
    });
  }

  /** Rests the mouse on `text` until a hover with `expected` shows, and returns the hover's text. */
  async hover(text, expected) {
    const hover = this.page.locator(".monaco-hover:visible", { hasText: expected });
    await this.eventually(async () => {
      await this.page.mouse.move(0, 0);
      await this.page.keyboard.press("Escape");
      await this.page.mouse.move(...(await this.pointOf(text)), { steps: 3 });
      await hover.waitFor({ timeout: 5000 });
    });
    return hover.innerText();
  }

  /** Applies a quick fix at the cursor. */
  async quickFix(title) {
    const row = this.page.locator(".action-widget .monaco-list-row", { hasText: title }).first();
    await this.eventually(async () => {
      await this.page.keyboard.press("Escape");
      await this.page.keyboard.press("Control+Period");
      await row.waitFor({ timeout: 5000 });
    });
    // An invisible layer shields the menu from clicks until the mouse has moved.
    await row.hover({ force: true });
    await row.click({ force: true });
  }

  async screenshot(name) {
    await this.page.screenshot({ path: path.join(this.screenshots, `${name}.png`) });
  }

  async #quickOpen(typed, shown) {
    const row = this.page.locator(".quick-input-list .monaco-list-row", { hasText: shown }).first();
    await this.eventually(async () => {
      // A click on the title bar works wherever the focus is, even inside a webview.
      await this.page.keyboard.press("Escape");
      await this.page.locator(".command-center-quick-pick").click({ timeout: 5000 });
      await this.page.locator(".quick-input-box input").fill(typed, { timeout: 5000 });
      await row.click({ timeout: 5000 });
    });
  }

  /** Menus and hovers close by themselves when the workbench redraws, as it does while it starts. */
  async eventually(attempt) {
    for (let left = 8; ; left--) {
      try {
        return await attempt();
      } catch (error) {
        if (left === 0) {
          throw error;
        }
        await this.page.waitForTimeout(500);
      }
    }
  }
}

/** Gives a `test` that keeps a screenshot of how it ended, whether or not it passed. */
export function scenariosIn(workbench) {
  return (name, body) =>
    test(name, async () => {
      try {
        await body();
      } finally {
        await workbench()?.screenshot(name.replace(/\W+/g, "-"));
      }
    });
}
