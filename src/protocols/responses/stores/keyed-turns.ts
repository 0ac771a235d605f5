import { responseTag } from "../wire/ids.js";
import type { ResponseObject } from "../wire/objects.js";
import type { Conversations } from "./conversations.js";
import type { Position, Records, TurnStart } from "./records.js";
import { withoutFileData } from "./turns.js";

/** A stored turn. Its response is its end, if it has one. */
export interface KeyedTurn extends TurnStart {
  response: ResponseObject;
}

/** Where a walk into the past begins. */
export interface Origin {
  previousResponseId?: string | null | undefined;
  conversation?: { id: string; end: Position } | undefined;
}

/** Reads the caller's turns from their records, one at a time. */
export class KeyedTurns {
  readonly #records: Records;
  readonly #conversations: Conversations;
  readonly #agent: string;

  constructor(records: Records, conversations: Conversations, agent: string) {
    this.#agent = agent;
    this.#records = records;
    this.#conversations = conversations;
  }

  /** Without `files` the input lacks its file data, and a turn that has ended takes one read. */
  async read(tag: string, files: boolean): Promise<KeyedTurn | undefined> {
    const end = await this.#records.get("end", tag);
    if (end === null) return undefined;
    const { start: copy, ...response } = end ?? {};
    if (copy && !files) return { ...copy, response: response as ResponseObject };
    const start = await this.#records.get("start", tag);
    if (!start) return undefined;
    const input = files ? start.input : start.input.map(withoutFileData);
    return { ...start, input, response: end ? (response as ResponseObject) : start.response };
  }

  /** The conversation's turns and those of every chain that leads to one, merged by their start, newest first. */
  async *newest({ previousResponseId, conversation }: Origin, files: boolean): AsyncIterable<KeyedTurn> {
    const seen = new Set<string>();
    /** The turns that a link has led to, and that have not been given yet. */
    const linked = new Map<string, KeyedTurn>();
    const follow = async (id: string | null | undefined) => {
      while (id && !seen.has(id)) {
        seen.add(id);
        const turn = await this.read(responseTag(id), files);
        if (turn) return void linked.set(id, turn);
        id = (await this.#records.get("deleted", responseTag(id)))?.previous;
      }
    };
    /** Gives linked turns for as long as one passes the test. */
    async function* drain(test: (turn: KeyedTurn) => boolean): AsyncIterable<KeyedTurn> {
      for (;;) {
        const [turn] = [...linked.values()].filter(test).sort((a, b) => startOf(b) - startOf(a));
        if (!turn) return;
        linked.delete(turn.response.id);
        yield turn;
        await follow(turn.response.previous_response_id);
      }
    }

    await follow(previousResponseId);
    if (conversation) {
      const read = async (id: string) =>
        linked.get(id) ?? (seen.has(id) ? undefined : this.read(responseTag(id), files));
      for await (const member of this.members(conversation, read)) {
        seen.add(member.response.id);
        linked.delete(member.response.id);
        yield* drain((turn) => !this.#isIn(conversation.id, turn) && startOf(turn) > startOf(member));
        yield member;
        await follow(member.response.previous_response_id);
      }
    }
    yield* drain(() => true);
  }

  /** A conversation's own turns, newest first. Each names the one before it, which saves reading that place. */
  async *members(
    conversation: NonNullable<Origin["conversation"]>,
    read = (id: string) => this.read(responseTag(id), false),
  ): AsyncIterable<KeyedTurn> {
    let { before } = conversation.end;
    for (let place = conversation.end.place - 1; place >= 0; place--) {
      const id = before ?? (await this.#conversations.member(conversation.id, place));
      const found = id ? await read(id) : undefined;
      // A request that lost a race for its id has taken a place too.
      const turn = found?.response.conversation?.id === conversation.id ? found : undefined;
      before = turn?.position?.place === place ? turn.position.before : undefined;
      if (turn && this.#isIn(conversation.id, turn)) yield turn;
    }
  }

  #isIn(conversationId: string, { response, agent = this.#agent }: KeyedTurn): boolean {
    return response.conversation?.id === conversationId && agent === this.#agent;
  }
}

function startOf({ startedAt, response }: KeyedTurn): number {
  return startedAt ?? response.created_at * 1000;
}
