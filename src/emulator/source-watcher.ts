import { createHash } from "node:crypto";
import { type FSWatcher, lstatSync, readdirSync, readFileSync, watch } from "node:fs";
import { basename, join, relative } from "node:path";

// Not every .txt file: the emulator's own output may be going to one.
const SOURCE_FILE =
  /\.([cm]?[jt]sx?|py|cs|go|rs|java|rb|json|ya?ml|md|prompty)$|(^|[\\/])\.env$|(prompt|instruction).*\.txt$/i;
const SKIPPED_FOLDER = /^(\..*|node_modules|__pycache__|venv|coverage|target|obj)$/;
const BUILT = /(^|[\\/])(dist|build|out)[\\/]/;
const FOLDERS = 2000;
const FILES = 20_000;
const DIGESTED_BYTES = 1024 * 1024;
const SETTLE_MILLISECONDS = 100;

/** What the agent's processes are doing. A file that changes meanwhile may be their work. */
export type Activity = "starting" | "serving" | "none";

export interface WatchListener {
  activity(): Activity;
  /** Is given the paths, from the root. */
  changed(paths: string[]): void;
  /** Part of the tree is not watched. */
  overflowed(): void;
}

/**
 * Tells when the content of a source file changes. Each folder has a watcher of its own, because Node's recursive
 * one walks `node_modules` on Linux.
 */
export class SourceWatcher {
  readonly #root: string;
  readonly #listener: WatchListener;
  readonly #folders = new Map<string, FSWatcher>();
  readonly #files = new Map<string, { digest: string; isAgents: boolean }>();
  readonly #touched = new Map<string, Activity>();
  #changed: string[] = [];
  #timer: NodeJS.Timeout | undefined;
  #overflowed = false;

  constructor(root: string, listener: WatchListener) {
    this.#root = root;
    this.#listener = listener;
    this.#addFolder(root, "none");
    this.#changed = [];
  }

  close(): void {
    clearTimeout(this.#timer);
    for (const watcher of this.#folders.values()) watcher.close();
  }

  #addFolder(folder: string, activity: Activity): void {
    try {
      const watcher = watch(folder, (_event, name) => name && this.#touch(join(folder, name)));
      this.#folders.set(
        folder,
        watcher.on("error", () => watcher.close()),
      );
      for (const name of readdirSync(folder)) this.#look(join(folder, name), activity);
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "ENOENT") this.#overflow();
    }
  }

  /** An editor saves in several steps, so a path is looked at only a moment later. */
  #touch(path: string): void {
    if (!this.#touched.has(path)) this.#touched.set(path, this.#listener.activity());
    this.#timer ??= setTimeout(() => {
      this.#timer = undefined;
      for (const [touched, activity] of this.#touched) this.#look(touched, activity);
      this.#touched.clear();
      if (this.#changed.length > 0) this.#listener.changed(this.#changed.splice(0));
    }, SETTLE_MILLISECONDS);
  }

  #look(path: string, activity: Activity): void {
    const name = basename(path);
    // A folder that was removed and made again needs a new watcher.
    this.#folders.get(path)?.close();
    this.#folders.delete(path);
    if (!this.#files.has(path) && (this.#folders.size >= FOLDERS || this.#files.size >= FILES)) {
      this.#overflow();
      return;
    }
    try {
      const stats = lstatSync(path);
      if (stats.isDirectory() && !SKIPPED_FOLDER.test(name)) this.#addFolder(path, activity);
      if (!stats.isFile() || !SOURCE_FILE.test(relative(this.#root, path))) return;
      const content = stats.size > DIGESTED_BYTES ? String(stats.mtimeMs) : readFileSync(path);
      this.#compare(path, createHash("sha256").update(content).digest("base64"), activity);
    } catch {
      if (this.#files.has(path)) this.#compare(path, "removed", activity);
    }
  }

  #compare(path: string, digest: string, activity: Activity): void {
    const known = this.#files.get(path);
    if (known?.digest === digest) return;
    const shortPath = relative(this.#root, path);
    // A file is the agent's own for as long as it has only ever changed while the agent was at work.
    const isAgents = activity !== "none" && (known?.isAgents ?? true);
    // A start command may build before it runs.
    const isBuild = activity === "starting" && BUILT.test(shortPath);
    this.#files.set(path, { digest, isAgents });
    if (!isAgents && !isBuild) this.#changed.push(shortPath);
  }

  #overflow(): void {
    if (!this.#overflowed) this.#listener.overflowed();
    this.#overflowed = true;
  }
}
