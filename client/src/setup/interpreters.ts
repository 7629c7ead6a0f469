// Where Pythons lie. Nothing here runs one.
import { readdir, readFile } from "node:fs/promises";
import * as path from "node:path";
import { findPrograms, isExecutable } from "./programs";

export const PYTHON_NAMES = [
  "python3",
  "python",
  "python3.13",
  "python3.12",
  "python3.11",
  "python3.14",
  "py",
];
const CONDA_FOLDERS = ["miniforge3", "miniconda3", "anaconda3"];

/** The interpreter that a path stands for: the file itself, or that of an environment's folder. */
export function interpreterAt(place: string): string[] {
  const folders = ["bin", "Scripts", "."].map((name) => path.join(place, name));
  return isExecutable(place) ? [place] : findPrograms(["python", "python3"], folders).slice(0, 1);
}

/** The Pythons of uv, pyenv and conda, which are seldom on the PATH of an editor. */
export async function managedPythons(home: string, env: NodeJS.ProcessEnv): Promise<string[]> {
  const data = env.APPDATA || env.XDG_DATA_HOME || path.join(home, ".local", "share");
  const pyenv = env.PYENV_ROOT || path.join(home, ".pyenv");
  const installations = await Promise.all([
    foldersIn(env.UV_PYTHON_INSTALL_DIR || path.join(data, "uv", "python")),
    foldersIn(path.join(pyenv, "versions")),
    foldersIn(path.join(pyenv, "pyenv-win", "versions")),
    // conda, mamba and micromamba list here each environment that they create.
    readFile(path.join(home, ".conda", "environments.txt"), "utf8").then(
      (text) => text.split(/\r?\n/),
      () => [],
    ),
  ]);
  return [...installations.flat(), ...CONDA_FOLDERS.map((name) => path.join(home, name))]
    .filter((folder) => path.isAbsolute(folder))
    .flatMap(interpreterAt);
}

/** Oldest version first, since the newest Python is the likeliest to lack a package. */
async function foldersIn(parent: string): Promise<string[]> {
  const names = await readdir(parent).catch((): string[] => []);
  return names
    .sort(new Intl.Collator("en", { numeric: true }).compare)
    .map((name) => path.join(parent, name));
}
