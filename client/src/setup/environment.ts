import { createHash } from "node:crypto";
import { existsSync, statSync } from "node:fs";
import { mkdir, mkdtemp, readdir, readFile, rm, writeFile } from "node:fs/promises";
import * as path from "node:path";
import { run, type RunOptions } from "./programs";
import { SetUpError } from "./python";

const PREFIX = "environment-";
/** Written last, so an interrupted build is never taken for a finished one. */
const READY_FILE = "ready";

export function pythonIn(environment: string, platform = process.platform): string {
  return platform === "win32"
    ? path.win32.join(environment, "Scripts", "python.exe")
    : path.posix.join(environment, "bin", "python");
}

/** The extension's own virtual environment for one wheel. The user's environments are never touched. */
export class PrivateEnvironment {
  constructor(
    private readonly storage: string,
    private readonly wheel: string,
  ) {}

  /** Its interpreter, if it has been built and the Python that it was built from is still there. */
  async python(): Promise<string | undefined> {
    const prefix = await this.prefix();
    const own = (await this.finished()).filter((folder) => path.basename(folder).startsWith(prefix));
    return own.map((folder) => pythonIn(folder)).find(existsSync);
  }

  async build(python: string, options: Omit<RunOptions, "cwd">): Promise<void> {
    await mkdir(this.storage, { recursive: true });
    const older = await this.finished();
    // Each build has a folder of its own, since two windows may build at once.
    const folder = await mkdtemp(path.join(this.storage, await this.prefix()));
    const step = async (command: string, args: string[], isOptional = false): Promise<void> => {
      const { succeeded, output } = await run(command, ["-I", "-m", ...args], {
        ...options,
        cwd: this.storage,
      });
      if (!succeeded && (!isOptional || options.signal?.aborted)) {
        await remove(folder);
        throw new SetUpError(explainFailure(output, python));
      }
    };
    await step(python, ["venv", folder]);
    // pip keeps the user's index and proxy, but their choice of destination must not apply.
    const flags = ["--no-input", "--no-user", "--prefix", folder, "--retries", "2", "--prefer-binary"];
    const install = ["pip", "install", "--disable-pip-version-check", ...flags];
    await step(pythonIn(folder), [...install, this.wheel]);
    // Only running a model needs onnxruntime, and some platforms have no build of it. All else works without.
    await step(pythonIn(folder), [...install, "onnxruntime"], true);
    await writeFile(path.join(folder, READY_FILE), "");
    // Another window's server may still run from the latest of the older ones.
    older.sort((a, b) => statSync(b).mtimeMs - statSync(a).mtimeMs);
    await Promise.all(older.slice(1).map(remove));
  }

  private async prefix(): Promise<string> {
    const digest = createHash("sha256").update(await readFile(this.wheel));
    return `${PREFIX}${digest.digest("hex").slice(0, 8)}-`;
  }

  private async finished(): Promise<string[]> {
    const names = await readdir(this.storage).catch(() => []);
    const folders = names
      .filter((name) => name.startsWith(PREFIX))
      .map((name) => path.join(this.storage, name));
    return folders.filter((folder) => existsSync(path.join(folder, READY_FILE)));
  }
}

/** Windows locks the files of a running server. What is left takes space but does no harm. */
async function remove(folder: string): Promise<void> {
  await rm(path.join(folder, READY_FILE), { force: true });
  await rm(folder, { recursive: true, force: true }).catch(() => undefined);
}

export function explainFailure(output: string, python: string): string {
  if (/ensurepip|No module named '?venv/.test(output)) {
    return `${python} cannot create virtual environments. On Debian and Ubuntu, install python3-venv and try again.`;
  }
  if (/No space left|not enough space/i.test(output)) {
    return "The disk is full. The ONNX language server needs about 250 MB; free some space and try again.";
  }
  if (/Retrying \(|ConnectionError|ProxyError|SSLError|Timeout(Error)?\b|name resolution/.test(output)) {
    return (
      "The package index could not be reached to download onnx and NumPy. Check the network and pip's proxy " +
      "settings and try again, or set onnx-lsp.interpreter to a Python that has onnx-lsp installed."
    );
  }
  const lastLine = output.trim().split("\n").at(-1) ?? "";
  return `The ONNX language server could not be installed with ${python}: ${lastLine}`;
}
