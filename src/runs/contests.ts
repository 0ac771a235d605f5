// A process that finds no log for a turn ends the turn's record itself: to cancel it, or because its lease has lapsed.
// That write can be slow, and meanwhile the worker can store another end in a log. So the process first leaves a note,
// and then looks for the log again. Either it finds the log, or whoever reads the log finds the note.
import { currentScope } from "../host/context.js";
import type { Projection } from "./driver.js";
import type { Shapes } from "./entries.js";
import { digestOf, type Logs, newPage } from "./log.js";
import type { Turn } from "./run.js";

export class Contests<T extends Shapes> {
  readonly #logs: Logs<T>;
  readonly #projection: Projection<T> | undefined;

  constructor(logs: Logs<T>, projection: Projection<T> | undefined) {
    this.#logs = logs;
    this.#projection = projection;
  }

  /** Leaves the note. It is an empty page, at an address of its own. */
  async add(address: string, name: string): Promise<void> {
    await this.#logs.create({ address: noteAddress(address, name), runId: "" }, 0, newPage([]));
  }

  /** Whether the record of a turn that is in the log may still get another end than the log's. */
  async has(turn: Turn<T>): Promise<boolean> {
    const name = this.#projection?.contestNameOf(turn);
    return name !== undefined && (await this.#logs.first(noteAddress(turn.run.address, name))) !== undefined;
  }

  /** For a reader who could not bring a record up to date. It may go on with the log's end, unless this throws. */
  async throwIfContested(turn: Turn<T>, error: unknown): Promise<undefined> {
    if (await this.has(turn)) throw error;
    currentScope().log.warn({ err: error }, "A stored task or response is behind its run, and could not be updated.");
  }
}

function noteAddress(address: string, name: string): string {
  return digestOf(["contest", address, name]);
}
