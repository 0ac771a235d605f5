import { KeyedQueue } from "../../../foundry/keyed-queue.js";
import type { Position, Records } from "./records.js";

/**
 * The responses of each of the caller's conversations, in numbered places that are filled in order and never change.
 * A turn takes the first free one, so its cost does not grow with the conversation, and no turn can overwrite another.
 */
export class Conversations {
  readonly #records: Records;
  readonly #joining = new KeyedQueue();

  constructor(records: Records) {
    this.#records = records;
  }

  /** The first free place. The stored hint is only where the search starts, so it can be stale or missing. */
  async end(conversationId: string): Promise<Position> {
    return this.#endFrom(conversationId, (await this.#records.get("hint", conversationId)) ?? { place: 0 });
  }

  async member(conversationId: string, place: number): Promise<string | undefined> {
    return (await this.#records.get("member", `${place} ${conversationId}`))?.responseId;
  }

  /** Takes the first free place. Turns that come together queue up, or each would try every place that the others take. */
  join(conversationId: string, responseId: string, knownEnd: Position): Promise<Position> {
    return this.#joining.run(this.#records.key("member", conversationId), async () => {
      let at = knownEnd;
      while (!(await this.#records.create("member", `${at.place} ${conversationId}`, { responseId }))) {
        at = await this.#endFrom(conversationId, { place: at.place + 1 });
      }
      if (at.place > 0) await this.#records.delete("hint", conversationId);
      await this.#records.create("hint", conversationId, { place: at.place + 1, before: responseId });
      return at;
    });
  }

  /** Exponential search: it doubles and then halves, so that n more places take about 2 log n reads. */
  async #endFrom(conversationId: string, start: Position): Promise<Position> {
    let end = start;
    const advance = async (step: number) => {
      const before = await this.member(conversationId, end.place + step - 1);
      if (before) end = { place: end.place + step, before };
      return before !== undefined;
    };
    let step = 1;
    while (await advance(step)) step *= 2;
    for (step /= 2; step >= 1; step /= 2) await advance(step);
    return end;
  }
}
