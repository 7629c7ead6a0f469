import { spawn } from "node:child_process";
import { accessSync, constants, statSync } from "node:fs";
import * as path from "node:path";

export interface Outcome {
  succeeded: boolean;
  output: string;
}

export interface RunOptions {
  cwd: string;
  /** Added to this process's own variables. */
  env?: Record<string, string>;
  signal?: AbortSignal;
  onOutput?: (text: string) => void;
}

/** Runs a program without a shell. One that cannot start, or is aborted, has simply not succeeded. */
export function run(
  command: string,
  args: string[],
  { cwd, env, signal, onOutput }: RunOptions,
): Promise<Outcome> {
  const outcome = new Promise<Outcome>((resolve) => {
    let output = "";
    const collect = (text: string): void => {
      output += text;
      onOutput?.(text);
    };
    const child = spawn(command, args, {
      cwd,
      env: { ...process.env, ...env },
      signal,
      windowsHide: true,
      stdio: ["ignore", "pipe", "pipe"],
    });
    child.stdout.setEncoding("utf8").on("data", collect);
    child.stderr.setEncoding("utf8").on("data", collect);
    child.on("error", (error) => resolve({ succeeded: false, output: output + error.message }));
    child.on("close", (status) => resolve({ succeeded: status === 0, output }));
  });
  // Some refusals, such as Windows's of a batch file, are thrown and not emitted.
  return outcome.catch((error: Error) => ({ succeeded: false, output: error.message }));
}

export function isInside(file: string, folders: string[], paths = path): boolean {
  return folders
    .map((folder) => paths.relative(folder, file))
    .some((relative) => relative.split(paths.sep)[0] !== ".." && !paths.isAbsolute(relative));
}

/** The folders of a PATH, without the relative ones and those inside `avoided`. */
export function searchFolders(variable: string, avoided: string[], paths = path): string[] {
  return variable
    .split(paths.delimiter)
    .map((folder) => folder.replace(/^"(.*)"$/, "$1"))
    .filter((folder) => paths.isAbsolute(folder) && !isInside(folder, avoided, paths));
}

/** Every program of one of these names in the folders, in the order of the names. */
export function findPrograms(names: string[], folders: string[]): string[] {
  const suffix = process.platform === "win32" ? ".exe" : "";
  const candidates = names.flatMap((name) => folders.map((folder) => path.join(folder, name + suffix)));
  return [...new Set(candidates)].filter(isExecutable);
}

export function isExecutable(file: string): boolean {
  try {
    accessSync(file, constants.X_OK);
    return statSync(file).isFile();
  } catch {
    return false;
  }
}
