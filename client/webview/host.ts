/** The way to the extension, and to the state that outlives this page. */

import type { Answer, Argument, Notice, Options, Reply, Requests, Target } from "../src/preview/messages";
import type { History } from "./history";
import type { Viewpoint } from "./place";

export interface Saved {
  options?: Options;
  selected?: Target;
  viewpoint?: Viewpoint;
  history?: History;
  hasMinimap?: boolean;
  hasSidebar?: boolean;
}

export class Host {
  private readonly api = acquireVsCodeApi<Saved>();
  private readonly waiting = new Map<number, (reply: Reply) => void>();
  /** What the page of this model saved before the file was renamed. */
  private readonly inherited = JSON.parse(decodeURIComponent(document.body.dataset.state ?? "{}")) as Saved;
  private lastId = 0;
  onNotice: (notice: Notice) => void = () => undefined;

  constructor() {
    addEventListener("message", ({ data }: MessageEvent<Notice | Reply>) => {
      if ("event" in data) {
        return this.onNotice(data);
      }
      this.waiting.get(data.id)?.(data);
      this.waiting.delete(data.id);
    });
  }

  get saved(): Saved {
    return this.api.getState() ?? this.inherited;
  }

  save(change: Saved): void {
    void this.ask("keep", { state: this.api.setState({ ...this.saved, ...change }) });
  }

  ask<Name extends keyof Requests>(name: Name, argument: Argument<Name>): Promise<Answer<Name>> {
    const id = ++this.lastId;
    this.api.postMessage({ id, name, argument });
    return new Promise((resolve, reject) =>
      this.waiting.set(id, ({ answer, error }) =>
        error === undefined ? resolve(answer as Answer<Name>) : reject(new Error(error)),
      ),
    );
  }
}
