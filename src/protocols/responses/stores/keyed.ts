import type { KnownTurns } from "../../../agent/history.js";
import { StorageError } from "../../../foundry/storage-error.js";
import { isResponseId, type Link, responseTag, tagInItemId } from "../wire/ids.js";
import { type Item, isRunning, type ResponseObject } from "../wire/objects.js";
import { type ItemPage, type PageQuery, pageOf } from "../wire/paging.js";
import { completeItem, completeResponse } from "../wire/response.js";
import { Conversations } from "./conversations.js";
import { type KeyedTurn, KeyedTurns, type Origin } from "./keyed-turns.js";
import { type Kinds, Records } from "./records.js";
import type { ResponseStorage, Thread } from "./storage.js";
import type { ResponseStore } from "./store.js";
import { chainAsConversation, itemsInOrder, type PastTurn, withoutFileData } from "./turns.js";

/** Responses in a `ResponseStore`. A turn holds a link to the one before it and no copy of its history. */
export class KeyedStorage implements ResponseStorage {
  readonly #agent: string;
  readonly #records: Records;
  readonly #conversations: Conversations;
  readonly #turns: KeyedTurns;

  /** @param agent Its name. Agents can share a store, and each sees only its own turns of a conversation. */
  constructor(store: ResponseStore, agent: string) {
    this.#agent = agent;
    this.#records = new Records(store);
    this.#conversations = new Conversations(this.#records);
    this.#turns = new KeyedTurns(this.#records, this.#conversations, agent);
  }

  async thread({ previousResponseId, conversationId: id, isIdNew }: Link): Promise<Thread> {
    const conversation = id ? { id, end: await this.#conversations.end(id) } : undefined;
    if (id && conversation?.end.place === 0 && !previousResponseId && isResponseId(id) && (await this.#isTaken(id))) {
      throw chainAsConversation(id);
    }
    const origin = { previousResponseId, conversation };
    return {
      items: (limit) => itemsInOrder(this.#past(origin, true), limit),
      newestTurns: (isWanted, known) => this.#past(origin, false, isWanted, known),
      deleted: async (ids) => {
        const marks = await Promise.all(ids.map((id) => this.#records.get("deleted", responseTag(id))));
        return ids.filter((_, index) => marks[index]);
      },
      newestId: conversation?.end.before,
      latest: async () => {
        for await (const { response } of conversation ? this.#turns.members(conversation) : []) {
          if (response.status !== "failed") return completeResponse(response);
        }
        return undefined;
      },
      add: (response, input) => this.#add(response, input, conversation, isIdNew),
    };
  }

  async get(id: string): Promise<ResponseObject | undefined> {
    const tag = responseTag(id);
    const end = await this.#records.get("end", tag);
    // A delete can have failed halfway, or have been overtaken by a late start.
    if (end === null || (end && (await this.#records.get("deleted", tag)))) return void (await this.#erase(tag));
    const stored: Kinds["end"] | undefined = end ?? (await this.#records.get("start", tag))?.response;
    if (!stored) return undefined;
    const { start: _copy, ...response } = stored;
    return completeResponse(response);
  }

  async finish(response: ResponseObject): Promise<boolean> {
    const tag = responseTag(response.id);
    const stored = await this.#records.get("start", tag);
    if (!stored || !isRunning(stored.response)) return false;
    const { response: _running, input, ...rest } = stored;
    return this.#records.create("end", tag, { ...response, start: { ...rest, input: input.map(withoutFileData) } });
  }

  async delete(id: string): Promise<void> {
    const tag = responseTag(id);
    await this.#records.create("deleted", tag, { previous: (await this.get(id))?.previous_response_id ?? undefined });
    await this.#erase(tag);
  }

  /** The end's key stays taken, so that an end which is still on its way cannot bring the response back. */
  async #erase(tag: string): Promise<void> {
    await this.#records.delete("start", tag);
    if ((await this.#records.create("end", tag, null)) || (await this.#records.get("end", tag)) === null) return;
    await this.#records.delete("end", tag);
    if (!(await this.#records.create("end", tag, null)) && (await this.#records.get("end", tag)))
      throw new StorageError("unavailable", "A response was written while it was being deleted.", { transient: true });
  }

  async renewedUntil(id: string): Promise<number> {
    const leases = await Promise.all(
      ["a", "b"].map((name) => this.#records.get("lease", `${name} ${responseTag(id)}`)),
    );
    return Math.max(...leases.map((lease) => lease?.until ?? 0));
  }

  async inputItems(id: string, query: PageQuery): Promise<ItemPage> {
    const turn = await this.#records.get("start", responseTag(id));
    const inherited = await itemsInOrder(this.#past({ previousResponseId: turn?.response.previous_response_id }, true));
    return pageOf(inherited.concat(turn?.input ?? []).map(completeItem), query);
  }

  async items(ids: string[]): Promise<Item[]> {
    const wanted = new Set<unknown>(ids);
    const found = [];
    for (const tag of new Set(ids.map(tagInItemId))) {
      const turn = tag && (await this.#turns.read(tag, true));
      if (turn) found.push(itemsOf(turn).filter(({ id }) => wanted.has(id)));
    }
    return found.flat();
  }

  async #add(
    response: ResponseObject,
    input: Item[],
    conversation: Origin["conversation"],
    isIdNew = false,
  ): Promise<boolean> {
    const tag = responseTag(response.id);
    // A second place in a conversation would make an earlier turn the latest.
    if (!isIdNew && (await (conversation ? this.#isTaken(response.id) : this.#records.get("deleted", tag))))
      return false;
    // In this order a crash leaves a place that leads nowhere, not a turn that its conversation lacks.
    const position = conversation && (await this.#conversations.join(conversation.id, response.id, conversation.end));
    return this.#records.create("start", tag, {
      response,
      input,
      startedAt: Date.now(),
      position,
      agent: position && this.#agent,
    });
  }

  async #isTaken(id: string): Promise<boolean> {
    const tag = responseTag(id);
    return Boolean((await this.#records.get("deleted", tag)) ?? (await this.#records.get("start", tag)));
  }

  async *#past(
    origin: Origin,
    files: boolean,
    isWanted = (_items: Item[]) => true,
    known?: KnownTurns,
  ): AsyncIterable<PastTurn> {
    for await (const turn of this.#turns.newest(origin, files)) {
      const next = known?.meet(turn.response.id);
      if (next === "stop") return;
      if (next === "skip" || turn.response.status === "failed") continue;
      const items = files ? itemsOf(turn) : itemsOf(turn).map(withoutFileData);
      if (isWanted(items)) yield { responseId: turn.response.id, items };
    }
  }
}

function itemsOf({ input, response }: KeyedTurn): Item[] {
  return input.concat(response.output);
}
