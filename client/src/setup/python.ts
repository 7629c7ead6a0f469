import coerce from "semver/functions/coerce";
import satisfies from "semver/functions/satisfies";
import { run } from "./programs";

export const PYTHON_NAMES = [
  "python3",
  "python",
  "python3.13",
  "python3.12",
  "python3.11",
  "python3.14",
  "py",
];
const OLDEST_PYTHON = "3.11";
const PROBE_TIMEOUT_MS = 30_000;

/** The set-up cannot go on. The message says what to do about it. */
export class SetUpError extends Error {}

/** What `PROGRAM --version` reports, if it runs. */
async function versionOf(command: string, args: string[], cwd: string): Promise<string | undefined> {
  const signal = AbortSignal.timeout(PROBE_TIMEOUT_MS);
  const { succeeded, output } = await run(command, [...args, "--version"], { cwd, signal });
  return succeeded ? coerce(/^(?:Python|onnx-lsp) (.*)/m.exec(output)?.[1])?.version : undefined;
}

/** A server suits this extension if it is no older, since releases keep their commands. */
export async function isSuitableServer(
  command: string,
  args: string[],
  needed: string,
  cwd: string,
): Promise<boolean> {
  return satisfies((await versionOf(command, args, cwd)) ?? "0.0.0", `>=${needed}`);
}

/** The first of the candidates that is new enough. */
export async function choosePython(candidates: string[], cwd: string): Promise<string> {
  let tooOld: string | undefined;
  for (const python of candidates) {
    const version = await versionOf(python, [], cwd);
    if (version && satisfies(version, `>=${OLDEST_PYTHON}`)) {
      return python;
    }
    tooOld ??= version && `${python} is Python ${version}`;
  }
  const found = tooOld ?? (candidates.length === 1 ? `${candidates[0]} does not run` : "no Python was found");
  throw new SetUpError(
    `The ONNX language server needs Python ${OLDEST_PYTHON} or newer, but ${found}. ` +
      "Install it from python.org or with your package manager, or set onnx-lsp.interpreter to one that you have.",
  );
}
