/** A page's way to the extension, and to the state that outlives the page. */

import type { Reply } from "../src/preview/messages";

type Call<Request> = Request extends (argument: infer Argument) => infer Answer
  ? { argument: Argument; answer: Answer }
  : never;

export class Channel<Requests, Notice extends { event: string }, Saved extends object> {
  private readonly api = acquireVsCodeApi<Saved>();
  private readonly waiting = new Map<number, (reply: Reply) => void>();
  /** What the extension gave the page to start from, such as the state from before a rename. */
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
    this.api.setState({ ...this.saved, ...change });
  }

  ask<Name extends keyof Requests>(
    name: Name,
    argument: Call<Requests[Name]>["argument"],
  ): Promise<Call<Requests[Name]>["answer"]> {
    const id = ++this.lastId;
    this.api.postMessage({ id, name, argument });
    return new Promise((resolve, reject) =>
      this.waiting.set(id, ({ answer, error }) =>
        error === undefined ? resolve(answer) : reject(new Error(error)),
      ),
    );
  }
}
