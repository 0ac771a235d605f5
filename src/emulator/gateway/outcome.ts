// What a reply says about its turn. A failure can come with HTTP 200, so the gateway reads each reply as a client would.
import { tasksIn } from "../../client/a2a.js";
import type { Failure } from "../../client/failure.js";
import { READERS, Refused, readInto } from "../../client/read.js";
import { isRunning } from "../../client/reply.js";
import { valueAt } from "../../host/fields.js";
import { type CallDetail, type ProtocolName, taskState } from "../../inspector/view.js";
import type { Journal } from "../journal/journal.js";
import { shorten } from "../recent.js";

/** The rest of a longer reply passes unread. */
const READ_BYTES = 64 * 1024 * 1024;
const TEXT_LENGTH = 300;

/** Takes a reply's bytes as they go by, and writes what they say to the call's record and the journal's tasks. */
export class OutcomeWatch {
  /** Whether the reply has carried the end of its turn. Clients stop reading there, before the stream closes. */
  isAnswered = false;
  readonly #record: CallDetail;
  readonly #journal: Journal;
  readonly #reading: Promise<void>;
  #source: ReadableStreamDefaultController<Uint8Array> | undefined;
  #room = READ_BYTES;

  constructor(record: CallDetail, protocol: ProtocolName, journal: Journal) {
    this.#record = record;
    this.#journal = journal;
    const body = new ReadableStream<Uint8Array>({
      start: (source) => {
        this.#source = source;
      },
    });
    this.#reading = this.#read(protocol, body)
      .catch((error) => error instanceof Refused && this.#fail(error.failure))
      .then(() => (this.#source = undefined));
  }

  write(chunk: Uint8Array): void {
    this.#room -= chunk.length;
    if (this.#room < 0) this.abandon();
    this.#source?.enqueue(chunk);
  }

  /** Resolves when all that was written has been read. */
  async end(): Promise<void> {
    this.#source?.close();
    this.#source = undefined;
    await this.#reading;
  }

  /** A reply that is not whole says nothing more. */
  abandon(): void {
    this.#source?.error();
    this.#source = undefined;
  }

  async #read(protocol: ProtocolName, body: ReadableStream<Uint8Array>): Promise<void> {
    const record = this.#record;
    const reader = new READERS[protocol]();
    const { reply } = reader;
    // A `Response` with status 204 may have no body, not even an empty one.
    const status = record.status === 204 ? 200 : (record.status as number);
    const response = new Response(body, { status, headers: record.reply.headers });
    let before = reply.state;
    for await (const message of readInto(reader, response, record.isTurn)) {
      const tasks = protocol === "a2a" ? tasksIn(valueAt(message, ["result"])) : [];
      for (const { state, ...ids } of tasks) this.#journal.tasks.note(record, { ...ids, state: taskState(state) });
      this.isAnswered = !isRunning(reply.state);
      if (!record.isTurn) continue;
      record.turnId ??= reply.taskId && shorten(reply.taskId, TEXT_LENGTH);
      // The stream of an answer may start with the task as it was, still paused.
      if (reply.state !== before && reply.state !== "accepted") {
        record.outcome = this.isAnswered ? taskState(reply.state) : undefined;
      }
      before = reply.state;
      // A reply that is no response at all, as from another program, leaves the reader as it began.
      record.isWorking &&= record.outcome === undefined && reply.taskId !== undefined;
      const ending = protocol === "a2a" ? ` The task ended as ${reply.state}.` : "";
      if (reply.state === "failed" || reply.state === "rejected") this.#fail(reply.failure, ending);
    }
  }

  #fail(failure: Failure | undefined, ending = ""): void {
    const record = this.#record;
    const said = [failure?.code, failure?.message || "The agent gave no cause."].filter(Boolean).join(": ");
    record.problem ??= shorten(said, TEXT_LENGTH) + ending;
    record.isWorking = false;
    this.isAnswered = true;
  }
}
