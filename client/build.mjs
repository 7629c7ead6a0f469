import { build } from "esbuild";

const shared = { bundle: true, minify: true, logLevel: "warning" };

await Promise.all([
  build({
    ...shared,
    entryPoints: ["src/extension.ts"],
    outdir: "dist",
    platform: "node",
    external: ["vscode"],
  }),
  build({
    ...shared,
    entryPoints: ["webview/main.ts", "webview/worker.ts", "webview/style.css"],
    outdir: "dist/webview",
    format: "iife",
    loader: { ".ttf": "file" },
  }),
]);
