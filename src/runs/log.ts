// A run's log is a row of immutable pages. The only write is "create the next page, or find that somebody else has",
// which is the compare-and-swap behind answers, takeovers, cancels and the fencing of an old worker.
import { hash, randomUUID } from "node:crypto";
import { StorageError } from "../foundry/storage-error.js";
import { currentScope } from "../host/context.js";
import { LargeValues, type Piece, type StoredText } from "../storage/large-values.js";
import { DEFAULT_TTL_SECONDS } from "../storage/limits.js";
import { StateStore } from "../storage/state-store.js";
import type { Entry, Shapes } from "./entries.js";

const FORMAT = 1;
const MOST_CONCURRENT_READS = 64;
const RUN_MILLISECONDS = DEFAULT_TTL_SECONDS * 1000;

/** Where pages are kept. It shows each caller only their own. */
export interface PageStore {
  get(key: string): Promise<StoredText | undefined>;
  create(key: string, text: string): Promise<boolean>;
  put(key: string, text: string): Promise<void>;
}

/** Pages in a `StateStore`. They outlast their run, so that no reader takes an expired page for one not yet written. */
export function statePages(Store: typeof StateStore<Piece> = StateStore): PageStore {
  return new LargeValues(() => new Store("agent-host/runs", { itemTtlSeconds: DEFAULT_TTL_SECONDS + 3600 }));
}

export interface Page<T extends Shapes = Shapes> {
  /** Random, so that a writer whose reply was lost knows its own page. */
  id: string;
  /** The writer's clock, for a store that has none. */
  at: number;
  /** How long the page holds the run for its writer. */
  leaseSeconds: number;
  entries: Entry<T>[];
  /** Set on a page that was read. */
  ageMilliseconds?: number;
}

/** Names a log. Only its first page is at the address, so a run can never meet the pages of an expired one. */
export interface LogName {
  address: string;
  runId: string;
}

export function newPage<T extends Shapes>(entries: Entry<T>[], leaseSeconds = 0): Page<T> {
  return { id: randomUUID(), at: Date.now(), leaseSeconds, entries };
}

export function digestOf(value: unknown): string {
  return hash("sha256", JSON.stringify(value));
}

export function hasLapsed({ ageMilliseconds = 0, leaseSeconds }: Page): boolean {
  // The service's times are whole seconds, and only against a whole duration does that never make a lapse look early.
  return ageMilliseconds > Math.ceil(leaseSeconds) * 1000;
}

export function hasExpired(first: Page): boolean {
  return (first.ageMilliseconds ?? 0) > RUN_MILLISECONDS;
}

/** The logs of one agent on one protocol, as the current caller sees them. */
export class Logs<T extends Shapes> {
  readonly #store: PageStore;
  readonly #namespace: string[];

  constructor(store: PageStore, namespace: string[]) {
    this.#store = store;
    this.#namespace = namespace;
  }

  first(address: string): Promise<Page<T> | undefined> {
    return this.page({ address, runId: "" }, 0);
  }

  page(name: LogName, number: number): Promise<Page<T> | undefined> {
    return this.#get(this.#key(name, number));
  }

  /** The pages from this number on. It reads ever more of them at once, so a long log takes few round trips. */
  async read(name: LogName, from: number): Promise<Page<T>[]> {
    const pages: Page<T>[] = [];
    for (let count = 2; ; count = Math.min(count * 2, MOST_CONCURRENT_READS)) {
      const next = from + pages.length;
      const reads = Array.from({ length: count }, (_, offset) => this.page(name, next + offset));
      for (const page of await Promise.all(reads)) {
        if (!page) return pages;
        pages.push(page);
      }
    }
  }

  /** Stores the page unless that number is taken, and gives the page that has it. Repeating the call is safe. */
  async create(name: LogName, number: number, page: Page<T>): Promise<Page<T>> {
    const key = this.#key(name, number);
    if (await this.#store.create(key, textOf(page))) return page;
    const stored = await this.#get(key);
    if (stored) return stored.id === page.id ? page : stored;
    throw new StorageError("unavailable", "A page of a run vanished as it was written.", { transient: true });
  }

  /** For tombstones and links only. */
  overwrite(name: LogName, number: number, entry: Entry<T>): Promise<void> {
    return this.#store.put(this.#key(name, number), textOf(newPage([entry])));
  }

  async #get(key: string): Promise<Page<T> | undefined> {
    const stored = await this.#store.get(key);
    if (!stored) return undefined;
    const { format, ...page } = JSON.parse(stored.text) as Page<T> & { format: number };
    if (format === FORMAT) return { ...page, ageMilliseconds: stored.ageMilliseconds ?? Date.now() - page.at };
    throw new StorageError("unreadable", `A run is not in format ${FORMAT}. A newer release may have written it.`);
  }

  #key({ address, runId }: LogName, number: number): string {
    return digestOf([...this.#namespace, currentScope().ids.userId, number === 0 ? address : runId, number]);
  }
}

function textOf(page: Page): string {
  return JSON.stringify({ format: FORMAT, ...page });
}
