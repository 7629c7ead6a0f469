import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import path from "node:path";
import { test } from "node:test";

/** Imports of types count too, so this reads the source and not the bundle. */
function importsOf(file) {
  return [...readFileSync(file, "utf8").matchAll(/(?:from |import ?\(?)"(\.[^"]*)"/g)]
    .map(([, name]) => path.join(path.dirname(file), name))
    .flatMap((stem) => [`${stem}.ts`, path.join(stem, "index.ts")].filter(existsSync));
}

test("no modules import one another in a circle", () => {
  const cleared = new Set();
  const visit = (file, trail) => {
    assert.ok(!trail.includes(file), [...trail, file].join(" -> "));
    if (!cleared.has(file)) {
      importsOf(file).forEach((next) => visit(next, [...trail, file]));
      cleared.add(file);
    }
  };
  visit(path.join("src", "extension.ts"), []);
  assert.ok(cleared.has(path.join("src", "setup", "python.ts")));
});
