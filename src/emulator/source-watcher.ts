import { createHash } from "node:crypto";
import { readFileSync, type Stats, statSync } from "node:fs";
import { basename, relative } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { type FSWatcher, watch } from "chokidar";
import { Recent } from "./recent.js";

// Not every .txt file: the emulator's own output may be going to one.
const SOURCE_FILE =
  /\.([cm]?[jt]sx?|py|cs|go|rs|java|rb|json|ya?ml|md|prompty)$|(^|[\\/])\.env$|(prompt|instruction).*\.txt$/i;
const SKIPPED_FOLDER = /^(\..*|node_modules|__pycache__|venv|coverage|target|obj)$/;
const BUILT = /(^|[\\/])(dist|build|out)[\\/]/;
const PATHS = 10_000;
const DIGESTED_BYTES = 1024 * 1024;
/** An editor saves in several steps, so a path is looked at only a moment later. */
const SETTLE_MILLISECONDS = 100;
/** How far the times of files may lag behind the clock. */
const CLOCK_MILLISECONDS = 20;

/** What the agent's processes are doing. A file that changes meanwhile may be their work. */
export type Activity = "starting" | "serving" | "none";

export interface WatchListener {
  activity(): Activity;
  /** Is given the paths, from the root. */
  changed(paths: string[]): void;
  /** Part of the tree is not watched. */
  overflowed(): void;
}

/** Tells when the content of a source file changes, unless the agent itself changed it. */
export async function watchSource(root: string, listener: WatchListener): Promise<FSWatcher> {
  const watched = new Set([root]);
  const files = new Map<string, { digest: string | undefined; isAgents: boolean }>();
  const touched = new Set<string>();
  const activityByName = new Recent<string, Activity>(PATHS);
  const startedAt = Date.now() + 1;
  let isReady = false;
  let isPartial = false;

  function ignored(path: string, stats?: Stats): boolean {
    if (!stats || watched.has(path)) return false;
    if (stats.isDirectory() ? SKIPPED_FOLDER.test(basename(path)) : !SOURCE_FILE.test(relative(root, path)))
      return true;
    isPartial ||= watched.size >= PATHS;
    return watched.size >= PATHS || !watched.add(path);
  }

  function isEdited(path: string): boolean {
    const activity = activityByName.get(basename(path)) ?? listener.activity();
    const known = files.get(path);
    const digest = digestOf(path);
    if (digest === known?.digest) return false;
    // A file is the agent's own for as long as it has only ever changed while the agent was at work.
    const isAgents = activity !== "none" && (known?.isAgents ?? true);
    files.set(path, { digest, isAgents });
    // A start command may build before it runs.
    return !isAgents && !(activity === "starting" && BUILT.test(relative(root, path)));
  }

  const settling = setTimeout(() => {
    const edited = [...touched].filter(isEdited).map((path) => relative(root, path));
    touched.clear();
    if (edited.length > 0 && !watcher.closed) listener.changed(edited);
  }, SETTLE_MILLISECONDS).unref();

  const watcher = watch(root, { ignored, followSymlinks: false, atomic: false });
  // Chokidar's own events come some milliseconds late, when the request that wrote the file may be over.
  watcher.on("raw", (_event, name) => name && activityByName.set(basename(name), listener.activity()));
  watcher.on("all", (event, path) => {
    // The tree is read in the background, so a file may have been edited by the time that it is first seen.
    const digest = event === "add" && !isReady && digestOf(path, startedAt);
    if (digest) files.set(path, { digest, isAgents: false });
    else touched.add(path);
    settling.refresh();
  });
  watcher.on("error", () => (isPartial = true));
  watcher.once("ready", () => {
    isReady = true;
    if (isPartial) listener.overflowed();
  });
  await sleep(CLOCK_MILLISECONDS);
  return watcher;
}

/** Absent for a folder, and for a file that is gone or has changed since `until`. */
function digestOf(path: string, until = Infinity): string | undefined {
  try {
    const { size, mtimeMs, ctimeMs } = statSync(path);
    if (ctimeMs > until) return undefined;
    return size > DIGESTED_BYTES ? String(mtimeMs) : createHash("sha256").update(readFileSync(path)).digest("base64");
  } catch {
    return undefined;
  }
}
