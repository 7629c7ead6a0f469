// Takes the picture of docs/tensors.md. Run `./dev package` first.
import path from "node:path";
import { panelIn } from "./panel.mjs";
import { launch, ROOT } from "./vscode.mjs";

const vscode = await launch({ viewport: { width: 1000, height: 560 } });
const { inPanel, press, search } = panelIn(() => vscode);
try {
  await vscode.serverIsRunning();
  await vscode.command("View: Toggle Primary Side Bar Visibility");
  await vscode.openFile("classifier.onnx");
  await inPanel(".sidebar .card").waitFor();
  await search("block2.conv1.weight");
  await vscode.opening(() => press("View values"));
  await inPanel(".bins").waitFor();
  await inPanel("select").first().selectOption({ index: 0 });
  await inPanel("select").last().selectOption({ index: 1 });
  await inPanel('.grid[aria-busy="false"] [role=gridcell]').nth(17).click();
  await inPanel(".value", /\d/).waitFor();
  const clip = await vscode.page.locator(".editor-group-container").boundingBox();
  await vscode.page.screenshot({ path: path.join(ROOT, "docs/images/tensor-viewer.png"), clip });
} finally {
  await vscode.close();
}
