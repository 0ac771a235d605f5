import type { Feed } from "../../host/http/feed.js";
import { sseFrame } from "../../host/http/sse.js";

/** The frames of one turn of the event loop. Passing them on together lets a reader keep up with any burst. */
export interface Batch {
  /** The sequence number of the first frame. */
  first: number;
  count: number;
  /** One flat string, which takes half the memory of its frames. */
  text: string;
}

/** The numbered events of one response. Each is turned into text once, however many callers read it. */
export class EventLog {
  readonly #feeds = new Set<Feed<Batch>>();
  readonly #retained: Batch[] | undefined;
  #waiting: string[] = [];
  #count = 0;
  #retainedBytes = 0;
  #closed = false;

  /** @param replayable Keeps the events for readers that come later. */
  constructor(replayable: boolean) {
    this.#retained = replayable ? [] : undefined;
  }

  get replayable(): boolean {
    return this.#retained !== undefined;
  }

  /** The size of what is kept for replay, at a byte a character. */
  get retainedBytes(): number {
    return this.#retainedBytes;
  }

  emit(type: string, fields: object): void {
    if (this.#closed || (!this.#retained && this.#feeds.size === 0)) return;
    if (this.#waiting.length === 0) setImmediate(() => this.#flush());
    this.#waiting.push(sseFrame({ type, sequence_number: this.#count++, ...fields }, type));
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
    const count = this.#waiting.length;
    if (count === 0) return;
    const batch = { first: this.#count - count, count, text: this.#waiting.join("") };
    this.#waiting = [];
    this.#retained?.push(batch);
    if (this.#retained) this.#retainedBytes += batch.text.length;
    for (const feed of this.#feeds) feed.push(batch, batch.text.length);
  }
}

async function* framesAfter(after: number, past: Batch[], coming: Feed<Batch>): AsyncIterable<string> {
  for (const batches of [past, coming]) {
    for await (const { first, count, text } of batches) {
      const skipped = after + 1 - first;
      if (skipped <= 0) yield text;
      else if (skipped < count) yield text.split("\n\n").slice(skipped).join("\n\n");
    }
  }
}
