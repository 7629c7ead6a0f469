// Takes the screenshot of docs/diff.md. Run `./dev package` first.
import { execFileSync } from "node:child_process";
import path from "node:path";
import { launch, PYTHON, ROOT } from "./vscode.mjs";

const RETRAIN = `import onnx
model = onnx.load("models/segmenter.onnx")
[relu] = (node for node in model.graph.node if node.name == "/middle/conv1/Relu")
relu.op_type, relu.name = "HardSwish", "/middle/conv1/HardSwish"
[weight] = (each for each in model.graph.initializer if each.name == "middle.conv1.weight")
weight.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(weight).clip(-0.3, 0.3), weight.name))
onnx.save(model, "models/retrained.onnx")`;

const vscode = await launch({
  prepare: (cwd) => execFileSync(PYTHON, ["-c", RETRAIN], { cwd }),
  settings: { "breadcrumbs.enabled": false, "workbench.colorTheme": "Default Light Modern" },
  viewport: { width: 1000, height: 760 },
});
try {
  await vscode.serverIsRunning();
  await vscode.command("View: Toggle Primary Side Bar Visibility");
  await vscode.openFile("retrained.onnx");
  await vscode.command("ONNX: Compare Models");
  await vscode.opening(() => vscode.pick("segmenter.onnx"));
  await vscode.webview.getByRole("button", { name: "Next in the list" }).click();
  await vscode.webview.locator(".sidebar").getByText("values changed").waitFor();
  await vscode.page
    .locator(".part.editor")
    .screenshot({ path: path.join(ROOT, "docs/images/comparison.png") });
} finally {
  await vscode.close();
}
