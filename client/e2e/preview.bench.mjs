// Times first paint in our panel and in Netron, for benchmarks/preview.py. Prints the seconds as JSON.
// The one argument is JSON: { models: [{ path, netron?: address }], runs }.
import { symlinkSync } from "node:fs";
import path from "node:path";
import { launch, launchBrowser } from "./vscode.mjs";

const VIEWPORT = { width: 1400, height: 860 };
const PATIENCE_MS = 240_000;
const SETTLE_MS = 1000;

/** Runs in every frame. It logs the time of each click, and of each first frame that shows a new picture. */
function probe(selector) {
  let shown;
  const look = () => {
    // VS Code rewrites a webview's document, which drops its listeners. Adding one twice does nothing.
    addEventListener("pointerup", onClick, true);
    const picture = document.querySelector(selector);
    if (picture && picture !== shown) {
      setTimeout(() => console.debug(`painted ${Date.now()}`));
    }
    shown = picture;
    requestAnimationFrame(look);
  };
  const onClick = () => console.debug(`clicked ${Date.now()}`);
  requestAnimationFrame(look);
}

async function logged(page, word) {
  const predicate = (message) => message.text().startsWith(`${word} `);
  const message = await page.waitForEvent("console", { predicate, timeout: PATIENCE_MS });
  return Number(message.text().split(" ")[1]);
}

async function secondsFromClickToPaint(page, clickable) {
  const [clicked, painted] = await Promise.all([
    logged(page, "clicked"),
    logged(page, "painted"),
    clickable.click(),
  ]);
  await page.waitForTimeout(SETTLE_MS);
  return (painted - clicked) / 1000;
}

async function timeOurs(models, runs) {
  const prepare = (folder) =>
    models.forEach((model) => symlinkSync(model.path, path.join(folder, path.basename(model.path))));
  const vscode = await launch({ prepare, viewport: VIEWPORT });
  const { page, webview } = vscode;
  try {
    await page.addInitScript(probe, ".stage .graph");
    await page.evaluate(probe, ".stage .graph");
    await vscode.serverIsRunning();
    await page.waitForTimeout(5 * SETTLE_MS);
    const results = models.map(() => ({ ours: [], module: [] }));
    for (let run = 0; run < runs; run++) {
      for (const [index, model] of models.entries()) {
        const file = page.locator(".explorer-folders-view .monaco-list-row", {
          hasText: path.basename(model.path),
        });
        results[index].ours.push(await secondsFromClickToPaint(page, file));
        await webview.getByRole("button", { name: "Fit" }).click();
        const toggle = webview.locator(".part.closed .toggle").first();
        results[index].module.push(await secondsFromClickToPaint(page, { click: () => pressOn(toggle) }));
        await vscode.command("View: Close All Editors");
        await page.waitForTimeout(SETTLE_MS);
      }
    }
    return results;
  } finally {
    await vscode.close();
  }
}

/** The whole graph is in sight, so the button may be smaller than a pixel. */
function pressOn(toggle) {
  return toggle.evaluate((element) => {
    element.dispatchEvent(new PointerEvent("pointerup", { bubbles: true }));
    element.dispatchEvent(new MouseEvent("click", { bubbles: true, detail: 1 }));
  });
}

/** The browser resolves no host but the loopback address, so none of Netron's outside requests leave. */
async function timeNetron(browser, address, runs) {
  const context = await browser.newContext({ viewport: VIEWPORT });
  // Without this cookie, Netron waits for a click before it opens anything.
  await context.addCookies([{ name: "consent", value: "1", url: address }]);
  await context.addInitScript(probe, "body.default .graph-node");
  const seconds = [];
  for (let run = 0; run < runs; run++) {
    const page = await context.newPage();
    const started = Date.now();
    const [painted] = await Promise.all([
      logged(page, "painted"),
      page.goto(address, { waitUntil: "commit" }),
    ]);
    seconds.push((painted - started) / 1000);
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
