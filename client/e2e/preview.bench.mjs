// Times first paint in our panel and in Netron, for benchmarks/preview.py. Prints the seconds as JSON.
// The one argument is JSON: { models: [{ path, netron?: address }], runs }.
import { symlinkSync } from "node:fs";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { launch, launchBrowser } from "./vscode.mjs";

const VIEWPORT = { width: 1400, height: 860 };
const PATIENCE_MS = 300_000;
const SETTLE_MS = 1000;

/** Runs in the webview. Gives the time of day of its `count`th "painted" mark, once there is one. */
function timeOfPaint(_element, count) {
  return new Promise((resolve) => {
    new PerformanceObserver(() => {
      const mark = performance.getEntriesByName("painted")[count - 1];
      return mark && resolve(performance.timeOrigin + mark.startTime);
    }).observe({ type: "mark", buffered: true });
  });
}

/** Runs in Netron's page, and logs the moment that our panel would mark: right after the first frame. */
function logNetronsPaint() {
  const look = () =>
    document.querySelector("body.default .graph-node")
      ? setTimeout(() => console.debug(`painted ${Date.now()}`))
      : requestAnimationFrame(look);
  look();
}

/** `picture` is what shows that there will be a mark to wait for. */
async function secondsUntilPaint(started, picture, count = 1) {
  await picture.waitFor({ state: "attached", timeout: PATIENCE_MS });
  return ((await picture.evaluate(timeOfPaint, count)) - started) / 1000;
}

async function timeOpening({ page, webview }, name) {
  await page.locator(".explorer-folders-view .monaco-list-row", { hasText: name }).hover();
  await page.evaluate(() => addEventListener("pointerup", () => (window.clickedAt = Date.now()), true));
  await page.mouse.down();
  await page.mouse.up();
  // Looking for the picture takes processor time, so that waits until the picture is likely to be there.
  await sleep(2 * SETTLE_MS);
  return secondsUntilPaint(await page.evaluate(() => window.clickedAt), webview.locator(".stage .graph"));
}

async function timeModule({ webview }) {
  // The first closed module may be out of sight, where the mouse cannot reach it.
  const started = await webview
    .locator(".part.closed .toggle")
    .first()
    .evaluate((toggle) => {
      const now = Date.now();
      toggle.dispatchEvent(new MouseEvent("click", { bubbles: true, detail: 1 }));
      return now;
    });
  await sleep(SETTLE_MS);
  return secondsUntilPaint(started, webview.locator(".stage[aria-busy=false]"), 2);
}

async function timeOurs(models, runs) {
  const prepare = (folder) =>
    models.forEach((model) => symlinkSync(model.path, path.join(folder, path.basename(model.path))));
  const vscode = await launch({ prepare, viewport: VIEWPORT });
  try {
    await vscode.serverIsRunning();
    await sleep(5 * SETTLE_MS);
    const results = models.map(() => ({ ours: [], module: [] }));
    for (let run = 0; run < runs; run++) {
      for (const [index, model] of models.entries()) {
        results[index].ours.push(await timeOpening(vscode, path.basename(model.path)));
        results[index].module.push(await timeModule(vscode));
        await vscode.closeAllEditors();
        await sleep(SETTLE_MS);
      }
    }
    return results;
  } finally {
    await vscode.close();
  }
}

/** The browser resolves no host but the loopback address, so none of Netron's outside requests leave. */
async function timeNetron(browser, address, runs) {
  const context = await browser.newContext({ viewport: VIEWPORT });
  // Without this cookie, Netron waits for a click before it opens anything.
  await context.addCookies([{ name: "consent", value: "1", url: address }]);
  await context.addInitScript(logNetronsPaint);
  const seconds = [];
  for (let run = 0; run < runs; run++) {
    const page = await context.newPage();
    const started = Date.now();
    const predicate = (message) => message.text().startsWith("painted ");
    const [painted] = await Promise.all([
      page.waitForEvent("console", { predicate, timeout: PATIENCE_MS }),
      page.goto(address, { waitUntil: "commit" }),
    ]);
    seconds.push((Number(painted.text().split(" ")[1]) - started) / 1000);
    await page.close();
  }
  return seconds;
}

const { models, runs } = JSON.parse(process.argv[2]);
const results = await timeOurs(models, runs);
const browser = await launchBrowser();
try {
  for (const [index, { netron }] of models.entries()) {
    results[index].netron = netron ? await timeNetron(browser, netron, runs) : [];
  }
} finally {
  await browser.close();
}
console.log(JSON.stringify(results));
