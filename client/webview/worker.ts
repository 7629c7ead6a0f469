/** Lays out DOT with Graphviz, away from the thread that answers the user. */

import { instance } from "@viz-js/viz";

export type Layout = { svg: string } | { error: string };

const graphviz = instance();

async function layOut(dot: string): Promise<Layout> {
  try {
    return { svg: (await graphviz).renderString(dot, { format: "svg" }) };
  } catch (error) {
    return { error: String(error) };
  }
}

addEventListener("message", ({ data }: MessageEvent<string>) => {
  void layOut(data).then((layout) => postMessage(layout));
});
