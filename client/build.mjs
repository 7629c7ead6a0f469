import { mkdir, readFile, writeFile } from "node:fs/promises";
import { runInNewContext } from "node:vm";
import { build } from "esbuild";
import { noticesFor } from "./notices.mjs";

/**
 * Viz.js carries Graphviz as a string, and parsing and decoding that takes longer than a first layout. This
 * moves it to a file of its own, which the worker is given as `graphvizBinary`.
 */
const separateGraphviz = {
  name: "separate-graphviz",
  setup: (bundler) =>
    bundler.onLoad({ filter: /[\\/]viz\.js$/ }, async ({ path }) => {
      const source = await readFile(path, "utf8");
      const [call, literal] = /binaryDecode\(('.*')\)(?=\}function getBinarySync)/s.exec(source);
      const bytes = Uint8Array.from(runInNewContext(literal), (character) => character.charCodeAt(0));
      await WebAssembly.compile(bytes);
      await mkdir("dist/webview", { recursive: true });
      await writeFile("dist/webview/graphviz.wasm", bytes);
      return { contents: source.replace(call, "globalThis.graphvizBinary") };
    }),
};

const shared = { bundle: true, minify: true, metafile: true, logLevel: "warning" };

const bundles = await Promise.all([
  build({
    ...shared,
    entryPoints: ["src/extension.ts"],
    outdir: "dist",
    platform: "node",
    external: ["vscode"],
  }),
  build({
    ...shared,
    entryPoints: [
      "webview/main.ts",
      "webview/worker.ts",
      "webview/style.css",
      "webview/viewer/main.ts",
      "webview/viewer/style.css",
    ],
    outdir: "dist/webview",
    format: "iife",
    loader: { ".ttf": "file" },
    plugins: [separateGraphviz],
  }),
]);
await writeFile("dist/ThirdPartyNotices.txt", noticesFor(bundles.map(({ metafile }) => metafile)));
