// Runs scripts with the real onnxruntime-web. Each line of stdin names one; each answer is what it threw, or null.
import { createRequire } from "node:module";
import path from "node:path";
import readline from "node:readline";
import { pathToFileURL } from "node:url";

const require = createRequire(new URL("../../../client/", import.meta.url));
const { build } = require("esbuild");
const ort = require("onnxruntime-web");
ort.env.wasm.numThreads = 1;
ort.env.logLevel = "fatal";
Object.assign(globalThis, { ort, require });
console.log = console.error = () => {};

// A module is run only once under one name.
let count = 0;
for await (const line of readline.createInterface({ input: process.stdin })) {
  const script = JSON.parse(line);
  const outfile = `${script}.${count++}.mjs`;
  let thrown = null;
  try {
    process.chdir(path.dirname(script));
    const define = { __dirname: JSON.stringify(process.cwd()) };
    const alias = { "onnxruntime-web": require.resolve("onnxruntime-web") };
    const external = Object.values(alias);
    await build({ entryPoints: [script], outfile, bundle: true, platform: "node", format: "esm", logLevel: "silent", define, alias, external });
    await import(pathToFileURL(outfile));
  } catch (error) {
    thrown = error.errors ? `SyntaxError: ${error.message}` : String(error);
  }
  require("node:fs").rmSync(outfile, { force: true });
  process.stdout.write(`${JSON.stringify(thrown)}\n`);
}
