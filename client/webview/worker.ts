/** Lays out DOT with Graphviz, away from the thread that answers the user. */

import { instance } from "@viz-js/viz";

export type Layout = { svg: string } | { error: string };

// The first message is Graphviz's WebAssembly, which the build has taken out of Viz.js.
const graphvizBinary = new Promise<ArrayBuffer>((resolve) =>
  addEventListener("message", ({ data }: MessageEvent<ArrayBuffer>) => resolve(data), { once: true }),
);
Object.assign(globalThis, { graphvizBinary });
const graphviz = instance();

async function layOut(dot: string): Promise<Layout> {
  try {
    return { svg: (await graphviz).renderString(dot, { format: "svg" }) };
  } catch (error) {
    return { error: String(error) };
  }
}

addEventListener("message", ({ data }: MessageEvent<string | ArrayBuffer>) => {
  if (typeof data === "string") {
    void layOut(data).then((layout) => postMessage(layout));
  }
});
