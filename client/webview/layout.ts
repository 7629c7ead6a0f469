import type { Layout } from "./worker";

const RETRY_DELAYS_MS = [100, 500, 2000];

/** Runs one layout at a time in a worker. Graphviz cannot be interrupted, so cancelling ends the worker. */
export class LayoutWorker {
  private source: string | undefined;
  private binary: ArrayBuffer | undefined;
  private worker: Promise<Worker>;
  private abandon: (() => void) | undefined;

  constructor(private readonly assets: string) {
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
      this.worker.then(send, (error: Error) => fail(error.message));
    });
  }

  cancel(): void {
    if (this.abandon) {
      this.abandon();
      this.abandon = undefined;
      this.worker.then(
        (worker) => worker.terminate(),
        () => undefined,
      );
      this.worker = this.start();
    }
  }

  private async start(): Promise<Worker> {
    const [worker, binary] = await Promise.all([this.createWorker(), this.fetchGraphviz()]);
    worker.postMessage(binary);
    return worker;
  }

  private async createWorker(): Promise<Worker> {
    // A webview may start a worker only from a blob.
    this.source ??= URL.createObjectURL(new Blob([await fetchPatiently(`${this.assets}/worker.js`)]));
    return new Worker(this.source);
  }

  private async fetchGraphviz(): Promise<ArrayBuffer> {
    return (this.binary ??= await fetchPatiently(`${this.assets}/graphviz.wasm`));
  }
}

/** While a window is being restored, the extension's files may not be served at the first attempt. */
async function fetchPatiently(address: string): Promise<ArrayBuffer> {
  const attempt = async (): Promise<ArrayBuffer> => (await fetch(address)).arrayBuffer();
  for (const delay of RETRY_DELAYS_MS) {
    try {
      return await attempt();
    } catch {
      await new Promise((resolve) => setTimeout(resolve, delay));
    }
  }
  return attempt();
}
