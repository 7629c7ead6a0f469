// What a user does in the graph panel, and models to do it on.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { PYTHON } from "./vscode.mjs";

// A graph that is nothing but sixty like layers opens on them. One has a fault, and one node's name looks like markup.
const MAKE_MODELS = `
import sys, onnx
lines = [
    f'["/layers.{n}/MatMul"] a{n} = MatMul (x{n}, {"odd" if n == 41 else "w"}) '
    f'["/layers.{n}/Relu"] b{n} = Relu (a{n}) ["/layers.{n}/Add"] x{n + 1} = Add (b{n}, x{n})'
    for n in range(60)
]
header = '<ir_version: 10, opset_import: ["" : 18]>'
onnx.save(onnx.parser.parse_model(f'''{header} deep (float[batch, 2] x0) => (float[batch, 2] x60)
<float[2, 2] w = {{1, 2, 3, 4}}, float[4, 1] odd = {{1, 2, 3, 4}}>
{{ {" ".join(lines).replace("59/Relu", "59/<img src=x>")} }}'''), sys.argv[1] + "/deep.onnx")
onnx.save(onnx.parser.parse_model(header + '''branchy (bool flag, float[2] x) => (float[2] y) {
y = If (flag) <then_branch = yes () => (float[2] a) { a = Cosh (x) },
               else_branch = no () => (float[2] b) { b = Sinh (x) }> }'''), sys.argv[1] + "/branchy.onnx")
`;

export function makeModels(folder) {
  execFileSync(PYTHON, ["-c", MAKE_MODELS, folder]);
}

export function panelIn(workbench) {
  const inPanel = (selector, hasText) => workbench().webview.locator(selector, { hasText });
  return {
    inPanel,
    part: (kind, label) => inPanel(`.part.${kind}[aria-label="${label}"]`),
    press: (name) => workbench().webview.getByRole("button", { name }).click(),
    search: async (query) => {
      await inPanel(".search input").fill(query);
      await inPanel(".search input").press("Enter");
    },
  };
}

export async function topOf(locator) {
  return locator.locator(".outline").evaluate((outline) => {
    const { x, y, width } = outline.getBoundingClientRect();
    return [Math.round(x + width / 2), Math.round(y)];
  });
}

export function isInSight(locator) {
  return locator.locator(".outline").evaluate((outline) => {
    const [box, stage] = [outline, outline.closest(".stage")].map((each) => each.getBoundingClientRect());
    return (
      box.top >= stage.top && box.bottom <= stage.bottom && box.left >= stage.left && box.right <= stage.right
    );
  });
}

export function assertNear(found, expected) {
  assert.ok(Math.hypot(found[0] - expected[0], found[1] - expected[1]) < 4, `${found} is not ${expected}`);
}
