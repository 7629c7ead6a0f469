import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { after, before } from "node:test";
import { panelIn } from "./panel.mjs";
import { launch, PYTHON } from "./vscode.mjs";
import { scenariosIn } from "./workbench.mjs";

// Sixty layers are too many to draw whole. In the changed model, two of them have other weights.
const MAKE_MODELS = `
import sys, numpy as np, onnx
header = '<ir_version: 10, opset_import: ["" : 18]>'
layers = " ".join(
    f'["/layers.{n}/MatMul"] a{n} = MatMul (x{n}, w{n}) ["/layers.{n}/Tanh"] b{n} = Tanh (a{n}) '
    f'["/layers.{n}/Add"] x{n + 1} = Add (b{n}, x{n})'
    for n in range(60)
)
for name, noise in [("mixer", {}), ("mixer-changed", {23: 0.3, 2: 0.02}), ("endless", None)]:
    if noise is None:
        model = onnx.parser.parse_model(header + '''net (float[1] x) => (float[1] y) <bool go = {1}> {
        y = Loop ("", go, x) <body = step (int64 i, bool on, float[1] a) => (bool still, float[1] b) {
            still = Identity (on)  b = Neg (a) }> }''')
    else:
        model = onnx.parser.parse_model(f"{header} net (float[batch, 64] x0) => (float[batch, 64] x60) {{ {layers} }}")
        random = np.random.default_rng(0)
        for n in range(60):
            weight = random.normal(size=(64, 64)) + noise.get(n, 0) * random.normal(size=(64, 64))
            model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32(weight / 8), f"w{n}"))
    onnx.save(model, f"{sys.argv[1]}/{name}.onnx")
np.savez(sys.argv[1] + "/batch.npz", x0=np.float32(np.linspace(-2, 3, 256).reshape(4, 64)))
open(sys.argv[1] + "/gate.onnxtxt", "w").write(header + """
gate (float[batch, 64] x0) => (float[batch, 64] y, float total) <float ten = {10}>
{
  scaled = Mul (x0, ten)
  total = ReduceMax <keepdims = 0> (scaled)
  logs = Log (scaled)
  y = Tanh (logs)
}
""")
`;

let vscode;
before(async () => {
  vscode = await launch({ prepare: (folder) => execFileSync(PYTHON, ["-c", MAKE_MODELS, folder]) });
});
after(() => vscode?.close());
const scenario = scenariosIn(() => vscode);
const { inPanel, part } = panelIn(() => vscode);

async function colourBy(title) {
  await vscode.webview.getByRole("button", { name: "Colour by" }).click();
  await inPanel(".popup .item", title).click();
}

scenario("a run shows real values in the text", async () => {
  await vscode.serverIsRunning();
  await vscode.openFile("gate.onnxtxt");
  await vscode.command("ONNX: Run");
  await vscode.pick("batch.npz");
  await vscode.notification("Ran on batch.npz").waitFor();
  await vscode.line(/-20\s…\s30/).waitFor();
  assert.match(await vscode.hover("scaled", "Run on batch.npz"), /min -20 · max 30[^]*-20\.0000/);
});

scenario("the graph leads to where a NaN starts", async () => {
  await vscode.command("Notifications: Show Notifications");
  await vscode.page.getByRole("button", { name: "Show in Graph" }).click();
  await inPanel(".ranking .link").first().click();
  await part("selected", "Log 'logs'").waitFor();
});

scenario("an edit drops the results", async () => {
  await vscode.page.locator(".editor-group-container").last().locator(".tab .codicon-close").click();
  await vscode.line(/-20\s…\s30/).click();
  await vscode.page.keyboard.press("End");
  await vscode.page.keyboard.type(" ");
  await vscode.line(/-20\s…\s30/).waitFor({ state: "hidden" });
  await vscode.command("File: Revert File");
});

scenario("colouring by MACs needs no run", async () => {
  await vscode.openFile("mixer.onnx");
  await part("closed", "layers.0").waitFor();
  await colourBy("MACs");
  await inPanel(".legend", "MACs").waitFor();
  await part("closed", "layers.0").getByText("4.1K, 1.7%").waitFor();
});

scenario("the drift list leads to the culprit", async () => {
  await vscode.command("ONNX: Find Drift");
  await vscode.pick("mixer-changed.onnx");
  await vscode.pick("batch.npz");
  await inPanel(".legend", "Added error").waitFor();
  assert.deepEqual(await inPanel(".ranking .link .label").allInnerTexts(), [
    "/layers.23/MatMul",
    "/layers.2/MatMul",
  ]);
  await inPanel(".ranking .link").first().click();
  await part("selected", "MatMul '/layers.23/MatMul'").waitFor();
  await inPanel(".sidebar .card", "rank 1 of 2").waitFor();
});

scenario("a profile starts from the panel, in a light theme", async () => {
  await vscode.command("Preferences: Toggle between Light/Dark Themes");
  await inPanel("body.vscode-light").waitFor();
  await colourBy("Time…");
  await vscode.pick("Made up, at sizes");
  await vscode.page.getByPlaceholder("batch=8").fill("batch=256");
  await vscode.page.keyboard.press("Enter");
  await inPanel(".ranking", "batch=256").waitFor();
  await inPanel(".sidebar .card", "of a run").waitFor();
});

scenario("an exported picture has the legend", async () => {
  await colourBy("Added error");
  await inPanel(".legend", "Added error").waitFor();
  await inPanel('.stage[aria-busy="false"]').waitFor();
  assert.equal(await inPanel(".stage").getByText("under 20 dB").count(), 0);
  await vscode.webview.getByRole("button", { name: "Export", exact: true }).click();
  await vscode.webview.getByRole("button", { name: "Export as SVG" }).click();
  await vscode.saveAsSuggested();
  await vscode.page.locator(".statusbar-item", { hasText: "Saved mixer.svg" }).waitFor();
  assert.match(vscode.read("mixer.svg"), /under 20 dB/);
});

scenario("a model that never ends can be cancelled", async () => {
  await vscode.openFile("endless.onnx");
  await vscode.command("ONNX: Profile");
  await vscode.pick("Made up");
  await vscode.notification("Profile endless.onnx").getByRole("button", { name: "Cancel" }).click();
  await vscode.notification("Profile endless.onnx").waitFor({ state: "hidden" });
  await colourBy("Parameters");
  await inPanel(".legend", "Parameters").waitFor();
});
