import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { copyFileSync, rmSync } from "node:fs";
import path from "node:path";
import { after, before } from "node:test";
import { panelIn } from "./panel.mjs";
import { launch, PYTHON } from "./vscode.mjs";
import { scenariosIn } from "./workbench.mjs";

// Each element of "w" tells its index. "table" has 1 GiB, nearly all of it a hole in the file.
const MAKE_MODELS = `
import os, sys, numpy as np, onnx
from onnx import helper, numpy_helper
os.chdir(sys.argv[1])
header = '<ir_version: 10, opset_import: ["" : 21, "my" : 1]>'
model = onnx.parser.parse_model(header + """net (float[n, 3, 8, 300] x) => (float[n, 3, 8, 200] y, float z)
<float step = {0.5}> { real = DequantizeLinear (w, step)  h = MatMul (x, real)  y = Relu (h)  z = ReduceSum <keepdims = 0> (y) }""")
w = np.arange(3)[:, None, None] * 1_000_000 + np.arange(300)[:, None] * 1000 + np.arange(200)
model.graph.initializer.append(numpy_helper.from_array(np.int32(w + int(sys.argv[2])), "w"))
onnx.save(model, "stack.onnx")

model = onnx.parser.parse_model(header + "large (int64[n] i) => (float[n, 4] y) { y = Gather (table, i) }")
table = model.graph.initializer.add(name="table", data_type=1, dims=[1 << 26, 4], data_location=1)
table.external_data.add(key="location", value="large.data")
if not os.path.exists("large.data"):
    with open("large.data", "wb") as file:
        file.seek((1 << 30) - 16)
        file.write(np.float32([np.nan, np.inf, -1, 2.5]).tobytes())
    onnx.save(model, "large.onnx")
    chain = " ".join(f"t{n + 1} = MatMul (t{n}, w)" for n in range(60))
    open("chain.onnxtxt", "w").write(
        header + "chain (float[1, 1] t0) => (float[1, 1] t60) <float[1, 1] w = {2}> {" + chain + "}")
    flags = ", ".join(f"flag{n} = {n}" for n in range(33))
    open("50% #1.onnxtxt", "w").write(header + """
words (float[2] x) => (float[2] y)
<string[2] vocabulary = {"<img src=x>", "b"}>
{
  y = my.Tokens <cuts = """ + str(list(range(100, 400))) + ", " + flags + """> (x, vocabulary)
}
""")
`;

const makeModels = (folder, shift = 0) => execFileSync(PYTHON, ["-c", MAKE_MODELS, folder, String(shift)]);
let vscode;
before(async () => {
  vscode = await launch({ prepare: makeModels, viewport: { width: 1280, height: 720 } });
});
after(() => vscode?.close());
const scenario = scenariosIn(() => vscode);
const { inPanel, part, press, search } = panelIn(() => vscode);
const exactly = (text) => new RegExp(`^${text}$`);
const cell = (text) => inPanel('.grid[aria-busy="false"] [role=gridcell]', exactly(text));
const field = (name) => vscode.webview.getByLabel(name, { exact: true });
const widthOfSidebar = () => inPanel(".sidebar").evaluate((sidebar) => sidebar.offsetWidth);

async function setIndex(axis, at) {
  await field(`Index on axis ${axis}`).fill(String(at));
  await field(`Index on axis ${axis}`).press("Enter");
}

scenario("a weight's row selects the weight, on the card and in the sidebar", async () => {
  await vscode.serverIsRunning();
  await vscode.openFile("stack.onnx");
  await part("card", "MatMul 'h'").locator("text", { hasText: "int32" }).click();
  await inPanel(".sidebar .card", "Initializer w").waitFor();
  await inPanel(".sidebar .link", "DequantizeLinear").waitFor();
  await part("card", "MatMul 'h'").locator("text", { hasText: "MatMul" }).click();
  await inPanel(".sidebar .card", "MatMul").waitFor();
  assert.equal(await inPanel(".sidebar").getByText("int32[3, 300, 200]").count(), 1);
  await inPanel(".sidebar .link", "int32[3, 300, 200]").click();
  await inPanel(".sidebar .card", "Initializer w").waitFor();
});

scenario("the sidebar is resized by pointer and keyboard, and cuts no number", async () => {
  const [first, { x, y }] = [await widthOfSidebar(), await inPanel(".sash").boundingBox()];
  await vscode.page.mouse.move(x + 3, y + 200);
  await vscode.page.mouse.down();
  await vscode.page.mouse.move(x + 63, y + 200, { steps: 3 });
  await vscode.page.mouse.up();
  await vscode.becomes(widthOfSidebar, first - 60);
  await inPanel(".sidebar .card", "Real values").waitFor();
  const cut = await inPanel(".sidebar").evaluate(
    (sidebar) =>
      [...sidebar.querySelectorAll(".number")].filter(
        (number) =>
          number.getClientRects().length > 1 ||
          number.getBoundingClientRect().right > sidebar.getBoundingClientRect().right,
      ).length,
  );
  assert.equal(cut, 0);
  await inPanel(".sash").press("ArrowLeft");
  assert.equal(await widthOfSidebar(), first - 36);

  await vscode.closeAllEditors();
  await vscode.openFile("stack.onnx");
  assert.equal(await widthOfSidebar(), first - 36);
  await inPanel(".sash").press("Home");
  assert.equal(await widthOfSidebar(), first);
});

scenario("the grid shows any two axes of any slice", async () => {
  await part("card", "MatMul 'h'").locator("text", { hasText: "MatMul" }).click();
  await vscode.opening(() => press("View the values of w"));
  await cell("2003").click();
  await inPanel(".value", exactly("2003")).waitFor();
  await setIndex(0, 2);
  await cell("2002003").waitFor();
  await inPanel(".grid").press("Control+End");
  await cell("2299199").waitFor();
  await field("Columns").selectOption("axis 0 (3)");
  await cell("1299199").waitFor();
  await inPanel(".summary", /max\s*2299199/).waitFor();
});

scenario("dequantized values are shown and saved", async () => {
  await press("Dequantized");
  await inPanel(".value", /^1.?149599\.?5/).waitFor();
  await press("Save as .npy");
  await vscode.saveAsSuggested();
  await vscode.notification("Saved stack.w.dequantized.npy").waitFor();
  const load = "import sys, numpy; a = numpy.load(sys.argv[1]); print(a.dtype, a.shape, a[1, 2, 3])";
  const saved = execFileSync(PYTHON, ["-c", load, path.join(vscode.folder, "stack.w.dequantized.npy")]);
  assert.equal(String(saved).trim(), "float32 (3, 300, 200) 501001.5");
  await vscode.command("Notifications: Clear All Notifications");
});

scenario("the heat map colours the slice", async () => {
  await field("Columns").selectOption("axis 2 (200)");
  await press("Heat map");
  await inPanel(".texts:empty").waitFor({ state: "attached" });
  await inPanel('.grid[aria-busy="false"]').waitFor();
  const [width, opacity] = await inPanel("canvas").evaluate((canvas) => [
    canvas.width,
    canvas.getContext("2d").getImageData(0, 0, 1, 1).data[3],
  ]);
  assert.ok(width > 100 && opacity > 200, `${width} cells, with an opacity of ${opacity}`);
});

scenario("the viewer follows a new export, and says when the model is gone", async () => {
  await press("Numbers");
  await press("Stored");
  await cell("2299199").waitFor();
  makeModels(vscode.folder, 5_000_000);
  await cell("7299199").waitFor();
  rmSync(path.join(vscode.folder, "stack.onnx"));
  await inPanel(".message", "'stack.onnx' does not exist").waitFor();
  assert.equal(await inPanel("[role=gridcell]").count(), 0);
  makeModels(vscode.folder);
  await cell("2299199").waitFor();
});

scenario("Ctrl+C copies the chosen value", async () => {
  await cell("2299199").click();
  await inPanel(".value", exactly("2299199")).waitFor();
  await vscode.page.keyboard.press("Control+C");
  await field("Index on axis 0").selectText();
  await vscode.page.keyboard.press("Control+V");
  await vscode.becomes(() => field("Index on axis 0").inputValue(), "2299199");
  await setIndex(0, 2);
});

scenario("the viewer follows a renamed model", async () => {
  for (const [from, to] of [
    ["stack.onnx", "moved é.onnx"],
    ["moved é.onnx", "stack.onnx"],
  ]) {
    await vscode.renameFile(from, to);
    await vscode.tab(to).waitFor();
    await inPanel(".facts", to).waitFor();
    await cell("2299199").waitFor();
  }
});

scenario("a viewer outlives a reload of the window", async () => {
  await vscode.reload();
  await cell("2299199").waitFor();
});

scenario("a computed tensor gets its values from a run that the user starts", async () => {
  await vscode.openFile("stack.onnx");
  await inPanel('.part.card[aria-label="z"]').click();
  await vscode.opening(() => press("View values"));
  await inPanel(".message", "has not been run").waitFor();
  await press("Run and keep it…");
  await vscode.pick("Made up");
  await inPanel(".facts", "run on made-up inputs").waitFor();
  await inPanel(".value", /\d/).waitFor();
  await vscode.command("Notifications: Clear All Notifications");
});

scenario("the last of 67 million rows is one drag away", async () => {
  await vscode.closeAllEditors();
  await vscode.openFile("large.onnx");
  await search("table");
  await vscode.opening(() => press("View values"));
  await cell("0.0000").first().waitFor();
  const { x, y } = await inPanel(".vertical .thumb").boundingBox();
  await vscode.page.mouse.move(x + 4, y + 4);
  await vscode.page.mouse.down();
  await vscode.page.mouse.move(x + 4, 695, { steps: 5 });
  await vscode.page.mouse.up();
  await cell("2.5000").waitFor();
  await inPanel(".ruler.rows span", "67108863").waitFor();
  await inPanel(".summary", /NaN\s*1\s*Inf\s*1/).waitFor();
});

scenario("a hover leads to the viewer, where strings stay text", async () => {
  await vscode.closeAllEditors();
  await vscode.openFile("50% #1.onnxtxt");
  await vscode.hover("vocabulary", "View values");
  await vscode.opening(() => vscode.page.locator(".monaco-hover a", { hasText: "View values" }).click());
  await cell('"<img src=x>"').waitFor();
  assert.equal(await inPanel("img").count(), 0);
});

scenario("long lists of attributes have a way on", async () => {
  await vscode.closeAllEditors();
  await vscode.openFile("50% #1.onnxtxt");
  await vscode.click("Tokens");
  await vscode.opening(() => vscode.command("ONNX: Preview Graph"));
  await press("Show 4 more");
  await inPanel(".sidebar .row", "flag32").waitFor();
  await vscode.opening(() => press("View the values of cuts"));
  await setIndex(0, -1);
  await cell("399").waitFor();
});

scenario("the ranking of colours has a way on", async () => {
  await vscode.closeAllEditors();
  await vscode.openFile("chain.onnxtxt");
  await vscode.opening(() => vscode.command("ONNX: Preview Graph"));
  await press("Colour by");
  await inPanel("button.item", "MACs").click();
  await press("Show 10 more");
  await inPanel(".stepper", "51 of 60").waitFor();
  await press("Next in the list");
  await inPanel(".stepper", "52 of 60").waitFor();
  assert.equal(await inPanel(".ranking .link").count(), 60);
});

scenario("the likeliest older version is offered first", async () => {
  copyFileSync(path.join(vscode.folder, "stack.onnx"), path.join(vscode.folder, "stable.onnx"));
  await vscode.closeAllEditors();
  await vscode.openFile("stack.onnx");
  await vscode.command("ONNX: Compare Models");
  const first = vscode.row("stable.onnx").and(vscode.page.locator('[data-index="1"]'));
  await vscode.opening(() => first.click());
  await vscode.page.locator(".tab.active", { hasText: "→" }).waitFor();
  await inPanel(".legend:visible").first().waitFor();
  await inPanel(".ranking", "No changes").waitFor();
});

scenario("in Restricted Mode the viewer shows weights, and runs nothing", async () => {
  await vscode.close();
  vscode = await launch({ prepare: makeModels, isTrusted: false, viewport: { width: 1280, height: 720 } });
  await vscode.page.locator(".statusbar-item", { hasText: "Restricted Mode" }).waitFor();
  await vscode.openFile("stack.onnx");
  await part("card", "MatMul 'h'").locator("text", { hasText: "MatMul" }).click();
  await vscode.opening(() => press("View the values of w"));
  await cell("2003").waitFor();
  await vscode.openFile("stack.onnx");
  await inPanel('.part.card[aria-label="z"]').click();
  await vscode.opening(() => press("View values"));
  await press("Run and keep it…");
  await vscode.notification("not run in Restricted Mode").waitFor();
});
