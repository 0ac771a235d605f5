import { KeyedQueue } from "../../../foundry/keyed-queue.js";
import type { Records } from "./records.js";
import type { TakenIds } from "./taken-ids.js";

/**
 * The responses of each conversation, in numbered places that are filled in order and never change. A turn takes the
 * first free one, so it costs one small write however long the conversation is, and no turn can overwrite another.
 */
export class Conversations {
  readonly #records: Records;
  readonly #taken: TakenIds;
  readonly #joining = new KeyedQueue();

  constructor(records: Records, taken: TakenIds) {
    this.#records = records;
    this.#taken = taken;
  }

  /** The length of the caller's conversation, or `undefined` if another caller began it. */
  async open(conversationId: string): Promise<number | undefined> {
    const length = await this.#length(conversationId);
    if (length > 0 || !(await this.#taken.has(conversationId))) return length;
    // This caller may have begun it just now. An id is taken only after its first place is filled.
    return (await this.#length(conversationId)) || undefined;
  }

  async member(conversationId: string, place: number): Promise<string | undefined> {
    return (await this.#records.get("member", `${place} ${conversationId}`))?.responseId;
  }

  /** Doubles and then halves, so that it takes about 2 log n reads. */
  async #length(conversationId: string): Promise<number> {
    let length = 0;
    let step = 1;
    for (; await this.member(conversationId, length + step - 1); step *= 2) length += step;
    for (step /= 2; step >= 1; step /= 2) if (await this.member(conversationId, length + step - 1)) length += step;
    return length;
  }

  /** Turns that come together queue up, or each would try every place that the others take. */
  join(conversationId: string, responseId: string, knownLength: number): Promise<void> {
    return this.#joining.run(this.#records.key("member", conversationId), async () => {
      let place = knownLength;
      while (!(await this.#records.create("member", `${place} ${conversationId}`, { responseId }))) {
        place = Math.max(place + 1, await this.#length(conversationId));
      }
      if (knownLength === 0) await this.#taken.add(conversationId);
    });
  }
}
