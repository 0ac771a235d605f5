import type { Connection, Result } from "./connection.js";
import type { InfoRow, NewRow } from "./rows.js";
import { CREATE_MANY } from "./statements.js";

const GROUPS_AT_ONCE = 4;
const GROUP_ROWS = 128;
const GROUP_CHARACTERS = 256 * 1024;

interface Waiter {
  row: NewRow;
  resolve(result: Result<InfoRow>): void;
  reject(error: unknown): void;
}

/** Sends the creates of one turn of the event loop as one statement, so that they share a round trip and a commit. */
export class GroupCommit {
  readonly #connection: Connection;
  readonly #waiting = new Set<Waiter>();
  #inFlight = 0;
  #isScheduled = false;

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  /** The result has no row if the key is taken. */
  create(row: NewRow): Promise<Result<InfoRow>> {
    return new Promise((resolve, reject) => {
      this.#waiting.add({ row, resolve, reject });
      this.#schedule();
    });
  }

  #schedule(): void {
    if (this.#isScheduled || this.#waiting.size === 0) return;
    this.#isScheduled = true;
    setImmediate(() => {
      this.#isScheduled = false;
      while (this.#waiting.size > 0 && this.#inFlight < GROUPS_AT_ONCE) void this.#send(this.#takeGroup());
    });
  }

  /** One statement cannot write a row twice, so a group ends before a key that it already has. */
  #takeGroup(): Waiter[] {
    const group = new Map<string, Waiter>();
    let characters = 0;
    for (const waiter of this.#waiting) {
      const [store, caller, key, , , json] = waiter.row;
      const address = `${store}\n${caller}\n${key}`;
      if (group.has(address) || group.size === GROUP_ROWS || characters > GROUP_CHARACTERS) break;
      group.set(address, waiter);
      characters += json.length;
      this.#waiting.delete(waiter);
    }
    return [...group.values()];
  }

  async #send(group: Waiter[]): Promise<void> {
    this.#inFlight++;
    try {
      const values = group[0]?.row.map((_, column) => group.map(({ row }) => row[column]));
      const { rows, retried } = await this.#connection.query<InfoRow>({ ...CREATE_MANY, values });
      const byEtag = new Map(rows.map((row) => [row.etag, [row]]));
      for (const {
        row: [, , , etag],
        resolve,
      } of group)
        resolve({ rows: byEtag.get(etag) ?? [], retried });
    } catch (error) {
      for (const { reject } of group) reject(error);
    } finally {
      this.#inFlight--;
      this.#schedule();
    }
  }
}
