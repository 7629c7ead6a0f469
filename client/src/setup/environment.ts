import { createHash } from "node:crypto";
import { existsSync, statSync } from "node:fs";
import { mkdtemp, readdir, readFile, rm, writeFile } from "node:fs/promises";
import * as path from "node:path";
import { pathToFileURL } from "node:url";
import { explainFailure } from "./failures";
import { withLock } from "./lock";
import { run, type Outcome } from "./programs";
import { tryPythons } from "./python";

const PREFIX = "environment-";
/** Written last, so an interrupted build is never taken for a finished one. */
const READY_FILE = "ready";
const PIP_LOG = "pip.log";
const IMPORT_SERVER = ["-c", "import lsp_server.protocol.serving"];

export interface Progress {
  signal: AbortSignal;
  /** A few words on the present step. */
  report: (step: string) => void;
  log: (text: string) => void;
}

export interface Installed {
  /** The Python that the environment was made from. Absent if a working one was there already. */
  builtWith?: string;
  canRunModels: boolean;
}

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
    private readonly constraints: string,
  ) {}

  /** Its interpreter, if it has been built and the Python that it was built from is still there. */
  async python(): Promise<string | undefined> {
    const folder = await this.current();
    return folder && pythonIn(folder);
  }

  /** Builds it with the first of `pythons` that can, unless it works already. Windows take turns at this. */
  async install(pythons: string[], progress: Progress): Promise<Installed> {
    const work = async (): Promise<Installed> => {
      let folder = await this.current();
      let builtWith: string | undefined;
      if (!folder || !(await this.runPython(pythonIn(folder), IMPORT_SERVER, progress)).succeeded) {
        await this.clearAway(folder);
        const attempt = async (python: string) => [await this.build(python, progress), python] as const;
        [folder, builtWith] = await tryPythons(pythons, attempt, this.storage, progress.log);
      }
      // Only running a model needs onnxruntime, and some platforms have no build of it. All else works without.
      const { succeeded } = await this.pipInstall(folder, "onnxruntime", progress);
      await rm(path.join(folder, PIP_LOG), { force: true });
      await writeFile(path.join(folder, READY_FILE), "");
      return { builtWith, canRunModels: succeeded };
    };
    const onWait = (): void => progress.report("waiting for another window");
    return withLock(path.join(this.storage, "lock"), work, { signal: progress.signal, onWait });
  }

  private async build(python: string, progress: Progress): Promise<string> {
    const folder = await mkdtemp(path.join(this.storage, await this.prefix()));
    const check = async ({ succeeded, output }: Outcome): Promise<void> => {
      if (!succeeded) {
        const pipLog = await readFile(path.join(folder, PIP_LOG), "utf8").catch(() => "");
        throw explainFailure(python, output, pipLog);
      }
    };
    try {
      progress.report("creating its environment");
      await check(await this.runPython(python, ["-m", "venv", folder], progress));
      await check(await this.pipInstall(folder, this.wheel, progress));
      await check(await this.runPython(pythonIn(folder), IMPORT_SERVER, progress));
      return folder;
    } catch (error) {
      await remove(folder);
      throw error;
    }
  }

  /** pip keeps the user's index and proxy, but their choice of destination must not apply. */
  private pipInstall(folder: string, requirement: string, progress: Progress): Promise<Outcome> {
    const destination = ["--target=", "--no-user", "--prefix", folder, "--root", path.parse(folder).root];
    const flags = ["--no-input", "--disable-pip-version-check", "--retries=2", "--only-binary=:all:"];
    progress.report("contacting the package index");
    const args = [...destination, ...flags, "--log", path.join(folder, PIP_LOG), requirement];
    return this.runPython(pythonIn(folder), ["-m", "pip", "install", ...args], progress);
  }

  private async runPython(
    python: string,
    args: string[],
    { signal, report, log }: Progress,
  ): Promise<Outcome> {
    const onOutput = (text: string): void => {
      log(text.trimEnd());
      const [, step, name] = /^(Collecting|Installing) ([\w.-]+)/m.exec(text) ?? [];
      if (step) {
        report(step === "Installing" ? "installing" : `downloading ${name}`);
      }
    };
    // Variables replace the user's own settings, to which flags would add. pip splits the first at spaces.
    const env = { PIP_CONSTRAINT: pathToFileURL(this.constraints).href, PIP_QUIET: "0" };
    const outcome = await run(python, ["-I", ...args], { cwd: this.storage, env, signal, onOutput });
    signal.throwIfAborted();
    return outcome;
  }

  /** Keeps only the latest finished environment of another release, from which a window's server may run. */
  private async clearAway(broken: string | undefined): Promise<void> {
    const folders = await this.folders();
    const [kept] = folders
      .filter((folder) => folder !== broken && isFinished(folder))
      .sort((a, b) => statSync(b).mtimeMs - statSync(a).mtimeMs);
    await Promise.all(folders.filter((folder) => folder !== kept).map(remove));
  }

  private async current(): Promise<string | undefined> {
    const prefix = await this.prefix();
    return (await this.folders()).find(
      (folder) => path.basename(folder).startsWith(prefix) && isFinished(folder),
    );
  }

  private async prefix(): Promise<string> {
    const digest = createHash("sha256")
      .update(await readFile(this.wheel))
      .update(await readFile(this.constraints));
    return `${PREFIX}${digest.digest("hex").slice(0, 8)}-`;
  }

  private async folders(): Promise<string[]> {
    const names = await readdir(this.storage).catch(() => []);
    return names.filter((name) => name.startsWith(PREFIX)).map((name) => path.join(this.storage, name));
  }
}

function isFinished(folder: string): boolean {
  return existsSync(path.join(folder, READY_FILE)) && existsSync(pythonIn(folder));
}

/** Windows locks the files of a running server. What is left takes space but does no harm. */
async function remove(folder: string): Promise<void> {
  await rm(path.join(folder, READY_FILE), { force: true });
  await rm(folder, { recursive: true, force: true }).catch(() => undefined);
}
