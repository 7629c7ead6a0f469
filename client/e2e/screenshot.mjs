// Takes the README's screenshot. Run `./dev package` first.
import path from "node:path";
import { launch, ROOT } from "./vscode.mjs";

const settings = { "breadcrumbs.enabled": false, "editor.fontSize": 13, "editor.hover.above": false };
const vscode = await launch({ settings, viewport: { width: 1860, height: 940 } });
try {
  await vscode.serverIsRunning();
  await vscode.openFile("classify.py");
  await vscode.command("View: New Editor Group to the Right");
  await vscode.openFile("segmenter.onnx");
  await vscode.webview.locator("svg g.node").first().waitFor();
  await vscode.command("View: Toggle Primary Side Bar Visibility");
  await vscode.command("View: Toggle Problems");
  await vscode.command("View: Focus First Editor Group");
  await vscode.page.mouse.move(...(await vscode.pointOf("import sys")));
  for (let step = 0; step < 4; step++) {
    await vscode.page.mouse.wheel(0, 100);
  }
  await vscode.webview.locator(".fault .message").first().click();
  await vscode.command("View: Focus First Editor Group");
  await vscode.hover('pixel_value": blank', "Did you mean");
  await vscode.page.locator(".monaco-hover", { hasText: "Quick Fix" }).waitFor();
  await vscode.page.screenshot({ path: path.join(ROOT, "docs/images/editor.png") });
} finally {
  await vscode.close();
}
