import type { Feed } from "../../host/feed.js";
import { sseFrame } from "../../host/sse.js";

/** The frames of one turn of the event loop. Passing them on together lets a reader keep up with any burst. */
export interface Batch {
  /** The sequence number of the first frame. */
  first: number;
  frames: string[];
}

/** The numbered events of one response. Each is turned into text once, however many callers read it. */
export class EventLog {
  readonly #feeds = new Set<Feed<Batch>>();
  readonly #retained: Batch[] | undefined;
  #batch: Batch = { first: 0, frames: [] };
  #closed = false;

  /** @param replayable Keeps the events for readers that come later. */
  constructor(replayable: boolean) {
    this.#retained = replayable ? [] : undefined;
  }

  get replayable(): boolean {
    return this.#retained !== undefined;
  }

  emit(type: string, fields: object): void {
    if (this.#closed || (!this.#retained && this.#feeds.size === 0)) return;
    const { first, frames } = this.#batch;
    if (frames.length === 0) setImmediate(() => this.#flush());
    frames.push(sseFrame({ type, sequence_number: first + frames.length, ...fields }, type));
  }

  close(): void {
    this.#flush();
    this.#closed = true;
    for (const feed of this.#feeds) feed.end();
    this.#feeds.clear();
  }

  /** The frames whose number is above `after`, to the end of the response. */
  follow(feed: Feed<Batch>, after = -1): AsyncIterable<string> {
    // Also forgets the readers that left while the run was silent.
    this.#flush();
    if (this.#closed) feed.end();
    else this.#feeds.add(feed);
    return framesAfter(after, this.#retained?.slice() ?? [], feed);
  }

  #flush(): void {
    for (const feed of this.#feeds) if (!feed.open) this.#feeds.delete(feed);
    const batch = this.#batch;
    if (batch.frames.length === 0) return;
    this.#batch = { first: batch.first + batch.frames.length, frames: [] };
    this.#retained?.push(batch);
    const length = batch.frames.reduce((sum, frame) => sum + frame.length, 0);
    for (const feed of this.#feeds) feed.push(batch, length);
  }
}

async function* framesAfter(after: number, past: Batch[], coming: Feed<Batch>): AsyncIterable<string> {
  for (const batches of [past, coming]) {
    for await (const { first, frames } of batches) yield frames.slice(Math.max(after + 1 - first, 0)).join("");
  }
}
