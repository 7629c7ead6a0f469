import { mkdir, rm, stat, utimes } from "node:fs/promises";
import { setTimeout } from "node:timers/promises";

/** A lock that has missed so many beats was left by a window that has closed. */
const MISSED_BEATS = 30;

/** Runs `work` while no other window holds the lock, which is a folder whose time its holder keeps changing. */
export async function withLock<T>(
  lock: string,
  work: () => Promise<T>,
  { signal, onWait, beatMs = 500 }: { signal?: AbortSignal; onWait?: () => void; beatMs?: number },
): Promise<T> {
  const release = (): Promise<void> => rm(lock, { recursive: true, force: true });
  // Beats are counted and not timed, since clocks differ and computers sleep.
  let [lastBeat, missed] = [0, 0];
  while (!(await take(lock))) {
    onWait?.();
    await setTimeout(beatMs, undefined, { signal });
    const beat = (await stat(lock).catch(() => undefined))?.mtimeMs ?? 0;
    [lastBeat, missed] = [beat, beat === lastBeat ? missed + 1 : 0];
    if (missed === MISSED_BEATS) {
      await release();
    }
  }
  const beating = setInterval(() => void utimes(lock, new Date(), new Date()).catch(() => undefined), beatMs);
  try {
    return await work();
  } finally {
    clearInterval(beating);
    await release();
  }
}

async function take(lock: string): Promise<boolean> {
  // This gives a path only to the caller that made the folder.
  return (await mkdir(lock, { recursive: true })) !== undefined;
}
