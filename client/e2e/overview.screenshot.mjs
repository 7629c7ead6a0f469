// Takes the picture of docs/preview.md, of the model that is named. Run `./dev package` first.
import { copyFileSync } from "node:fs";
import path from "node:path";
import { panelIn } from "./panel.mjs";
import { launch, ROOT } from "./vscode.mjs";

const [model] = process.argv.slice(2);
const name = path.basename(model);
const vscode = await launch({
  prepare: (folder) => copyFileSync(model, path.join(folder, name)),
  viewport: { width: 1100, height: 800 },
});
const { inPanel } = panelIn(() => vscode);
try {
  await vscode.serverIsRunning();
  await vscode.command("View: Toggle Primary Side Bar Visibility");
  await vscode.openFile(name);
  await inPanel(".part.closed", "Transformer layer").click();
  await inPanel(".sidebar", "Made of").waitFor();
  const clip = await vscode.page.locator(".editor-group-container").boundingBox();
  await vscode.page.screenshot({ path: path.join(ROOT, "docs/images/overview.png"), clip });
} finally {
  await vscode.close();
}
