import { type Link, responseTag, tagInItemId } from "../wire/ids.js";
import type { Item, ResponseObject } from "../wire/objects.js";
import { type ItemPage, type PageQuery, pageOf } from "../wire/paging.js";
import { Conversations } from "./conversations.js";
import { KeyedLeases } from "./keyed-leases.js";
import { type Kinds, Records } from "./records.js";
import type { ResponseStorage, Thread } from "./storage.js";
import type { ResponseStore } from "./store.js";
import { TakenIds } from "./taken-ids.js";

type Turn = Kinds["start"];

/** Responses in a `ResponseStore`. A turn holds a link to the one before it and no copy of its history. */
export class KeyedStorage implements ResponseStorage {
  readonly leases: KeyedLeases;
  readonly #records: Records;
  readonly #conversations: Conversations;

  /** @param shared A store that all callers see alike. */
  constructor(store: ResponseStore, shared: ResponseStore) {
    this.#records = new Records(store);
    this.#conversations = new Conversations(this.#records, new TakenIds(shared));
    this.leases = new KeyedLeases(this.#records);
  }

  async thread({ previousResponseId, conversationId }: Link): Promise<Thread | undefined> {
    const length = conversationId ? await this.#conversations.open(conversationId) : 0;
    if (length === undefined) return undefined;
    const members = () => this.#members(conversationId ?? "", length);
    return {
      items: async () => {
        const turns = [];
        for await (const turn of members()) turns.push(turn);
        return this.#history(turns.reverse(), previousResponseId);
      },
      latest: async () => {
        for await (const { response } of members()) if (response.status !== "failed") return response;
        return undefined;
      },
      add: async (response, input) => {
        const tag = responseTag(response.id);
        if (await this.#records.get("deleted", tag)) return false;
        if (conversationId) {
          // A second place would make an earlier turn the latest.
          if (await this.#records.get("start", tag)) return false;
          // In this order a crash leaves a place that leads nowhere, not a turn that its conversation lacks.
          await this.#conversations.join(conversationId, response.id, length);
        }
        return this.#records.create("start", tag, { response, input });
      },
    };
  }

  async get(id: string): Promise<ResponseObject | undefined> {
    const tag = responseTag(id);
    return (await this.#records.get("end", tag)) ?? (await this.#records.get("start", tag))?.response;
  }

  async finish(response: ResponseObject): Promise<boolean> {
    const tag = responseTag(response.id);
    return !(await this.#records.get("deleted", tag)) && this.#records.create("end", tag, response);
  }

  async delete(id: string): Promise<void> {
    const tag = responseTag(id);
    await this.#records.create("deleted", tag, { previous: (await this.get(id))?.previous_response_id });
    await this.#records.delete("start", tag);
    await this.#records.delete("end", tag);
    await this.leases.clear(id);
  }

  async inputItems(id: string, query: PageQuery): Promise<ItemPage> {
    const turn = await this.#records.get("start", responseTag(id));
    const inherited = await this.#history([], turn?.response.previous_response_id);
    return pageOf(inherited.concat(turn?.input ?? []), query);
  }

  async items(ids: string[]): Promise<Item[]> {
    const wanted = new Set<unknown>(ids);
    const found = [];
    for (const tag of new Set(ids.map(tagInItemId))) {
      const turn = tag && (await this.#turn(tag));
      if (turn) found.push(itemsOf(turn).filter(({ id }) => wanted.has(id)));
    }
    return found.flat();
  }

  async #turn(tag: string): Promise<Turn | undefined> {
    const [start, end] = await Promise.all([this.#records.get("start", tag), this.#records.get("end", tag)]);
    return start && { input: start.input, response: end ?? start.response };
  }

  /** Newest first. */
  async *#members(conversationId: string, length: number): AsyncIterable<Turn> {
    for (let place = length - 1; place >= 0; place--) {
      const id = await this.#conversations.member(conversationId, place);
      const turn = id && (await this.#turn(responseTag(id)));
      // A request that lost a race for its id has taken a place too.
      if (turn && turn.response.conversation?.id === conversationId) yield turn;
    }
  }

  /** The items of these turns, each after the chain that leads to it, and then those of one more chain. */
  async #history(members: Turn[], previousResponseId: string | undefined): Promise<Item[]> {
    const known = new Map(members.map((turn) => [turn.response.id, turn]));
    const seen = new Set<string>();
    const chains = [];
    for (let id of [...known.keys(), previousResponseId]) {
      const chain = [];
      while (id && !seen.has(id)) {
        seen.add(id);
        const tag = responseTag(id);
        const turn: Turn | undefined = known.get(id) ?? (await this.#turn(tag));
        if (turn && turn.response.status !== "failed") chain.push(turn);
        id = turn ? turn.response.previous_response_id : (await this.#records.get("deleted", tag))?.previous;
      }
      chains.push(chain.reverse());
    }
    return chains.flat().flatMap(itemsOf);
  }
}

function itemsOf({ input, response }: Turn): Item[] {
  return input.concat(response.output);
}
