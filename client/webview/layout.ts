import type { Layout } from "./worker";

/** Runs one layout at a time in a worker. Graphviz cannot be interrupted, so cancelling ends the worker. */
export class LayoutWorker {
  /** A webview may start a worker only from a blob. */
  private readonly source: Promise<string>;
  private worker: Promise<Worker>;
  private abandon: (() => void) | undefined;

  constructor(address: string) {
    this.source = fetch(address).then(async (response) => URL.createObjectURL(await response.blob()));
    this.worker = this.start();
  }

  /** The SVG, or undefined when the layout was cancelled or a newer one took its place. */
  layOut(dot: string): Promise<string | undefined> {
    this.cancel();
    return new Promise((resolve, reject) => {
      this.abandon = () => resolve(undefined);
      const fail = (message: string): void => {
        reject(new Error(`Graphviz could not lay out this view: ${message}`));
        // After a failure, Graphviz's memory is not to be trusted.
        this.cancel();
      };
      const send = (worker: Worker): void => {
        worker.onerror = (event) => fail(event.message);
        worker.onmessage = ({ data }: MessageEvent<Layout>) => {
          if ("error" in data) {
            return fail(data.error);
          }
          this.abandon = undefined;
          resolve(data.svg);
        };
        worker.postMessage(dot);
      };
      this.worker.then(send, reject);
    });
  }

  cancel(): void {
    if (this.abandon) {
      this.abandon();
      this.abandon = undefined;
      void this.worker.then((worker) => worker.terminate());
      this.worker = this.start();
    }
  }

  private async start(): Promise<Worker> {
    return new Worker(await this.source);
  }
}
