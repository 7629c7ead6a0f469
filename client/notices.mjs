// The notices for the third-party code that esbuild has put into the bundles.
import { readdirSync, readFileSync } from "node:fs";
import path from "node:path";

const VIZ = "node_modules/@viz-js/viz";
const read = (...parts) => readFileSync(path.join(...parts), "utf8").trim();

/** Throws for a part whose licence is neither in its package nor in licenses/. */
export function noticesFor(metafiles) {
  const inputs = metafiles
    .flatMap(({ outputs }) => Object.values(outputs))
    .flatMap((output) => Object.entries(output.inputs))
    .filter(([, { bytesInOutput }]) => bytesInOutput > 0);
  const folders = new Set(
    inputs.flatMap(([file]) => /.*node_modules\/(@[^/]+\/)?[^/]+/.exec(file)?.[0] ?? []),
  );
  const notices = new Set([...[...folders].map(packageNotice), ...graphvizNotices()]);
  const introduction = "This extension contains the following third-party software.";
  return `${[introduction, ...[...notices].sort()].join(`\n\n${"=".repeat(80)}\n`)}\n`;
}

function packageNotice(folder) {
  const { name, version, license } = JSON.parse(read(folder, "package.json"));
  const files = readdirSync(folder).filter((file) => /^(licen[cs]e|notice|thirdpartynotices)/i.test(file));
  const texts =
    files.length > 0 ? files.map((file) => read(folder, file)) : [keptLicence(path.basename(name))];
  return [`${name} ${version} (${license})`, ...texts].join("\n\n");
}

/** Viz.js records the sources and the compiler from which its WebAssembly was built. */
function graphvizNotices() {
  const { resolvedDependencies } = JSON.parse(read(VIZ, "lib/provenance.json")).predicate.buildDefinition;
  return resolvedDependencies.map(({ uri }) => {
    const [, name, version] = /(\w+)(?:-|\/emsdk@)([\d.]+)(?:\.tar\.gz$|\?)/.exec(uri);
    const source = uri.startsWith("https:") ? `\nIts source code is available at ${uri}` : "";
    return `${name} ${version}, compiled into dist/webview/graphviz.wasm${source}\n\n${keptLicence(name)}`;
  });
}

function keptLicence(name) {
  return read("licenses", `${name}.txt`);
}
