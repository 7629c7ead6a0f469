import { realpath } from "node:fs/promises";
import coerce from "semver/functions/coerce";
import satisfies from "semver/functions/satisfies";
import { run } from "./programs";

/** The packages of constraints.txt have builds for these. */
const [OLDEST_PYTHON, NEWEST_PYTHON] = ["3.11", "3.14"];
const PROBE_TIMEOUT_MS = 30_000;

/** The set-up cannot go on. The message says what to do about it. */
export class SetUpError extends Error {}

/** The set-up failed for a reason that another Python may not have. */
export class PythonError extends SetUpError {}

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

/** Calls `attempt` with each Python of a supported version, until it throws no `PythonError`. */
export async function tryPythons<T>(
  candidates: string[],
  attempt: (python: string) => Promise<T>,
  cwd: string,
  note: (text: string) => void,
): Promise<T> {
  const tried = new Set<string>();
  const failures: string[] = [];
  let unsupported: string | undefined;
  for (const python of candidates) {
    const file = await realpath(python);
    if (tried.has(file)) {
      continue;
    }
    tried.add(file);
    const version = await versionOf(python, [], cwd);
    const finding = `${python} ${version ? `is Python ${version}` : "does not run"}`;
    note(finding);
    if (!version || !satisfies(version, `${OLDEST_PYTHON} - ${NEWEST_PYTHON}`)) {
      unsupported ??= version && finding;
      continue;
    }
    try {
      return await attempt(python);
    } catch (error) {
      if (!(error instanceof PythonError)) {
        throw error;
      }
      note(error.message);
      failures.push(error.message);
    }
  }
  if (failures.length > 0) {
    const others = failures.length > 1 ? " The other Pythons failed too; the log says why." : "";
    throw new PythonError(failures[0] + others);
  }
  const found = unsupported ?? (tried.size === 1 ? `${candidates[0]} does not run` : "no Python was found");
  throw new PythonError(
    `The ONNX language server needs Python ${OLDEST_PYTHON} to ${NEWEST_PYTHON}, but ${found}. ` +
      `Install ${NEWEST_PYTHON} from python.org or with your package manager, or choose one that you have.`,
  );
}
