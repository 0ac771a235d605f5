import { StorageError } from "../../foundry/storage-error.js";
import type { Item, ResponseObject } from "../../protocols/responses/wire/objects.js";

interface Turn {
  response: ResponseObject;
  inheritedIds: string[];
  inputIds: string[];
}

/** The Responses storage, which keeps agents and their users apart. */
export class ResponsePartitions {
  readonly #partitions = new Map<string, EmulatedResponses>();

  of(agent: string, caller: string): EmulatedResponses {
    const key = `${agent}/${caller}`;
    const responses = this.#partitions.get(key) ?? new EmulatedResponses();
    this.#partitions.set(key, responses);
    return responses;
  }
}

/** One user's part of the Responses storage. */
export class EmulatedResponses {
  readonly #turns = new Map<string, Turn>();
  readonly #items = new Map<string | undefined, Item>();
  /** The turns of each conversation, and the ids of the items that were added between them. */
  readonly #conversations = new Map<string | undefined, Set<Turn | string>>();

  create(response: ResponseObject, input: Item[], historyIds: string[]): void {
    const items = [...input, ...response.output];
    // The service words a stored item id just like a stored response id.
    if (this.#turns.has(response.id) || items.some(({ id }) => this.#items.has(id))) {
      throw new StorageError("conflict", `Response '${response.id}' already exists.`);
    }
    const turn = { response, inheritedIds: this.#existing(historyIds), inputIds: idsOf(input) };
    this.#turns.set(response.id, turn);
    this.#index(items);
    const conversationId = response.conversation?.id;
    if (conversationId) this.#append(conversationId, [turn]);
  }

  /** Adds items that belong to no response to the end of a conversation. */
  addItems(conversationId: string, items: Item[]): void {
    this.#index(items);
    this.#append(conversationId, idsOf(items));
  }

  deleteItem(id: string): void {
    this.#forget([id]);
  }

  /** Its responses stay. */
  deleteConversation(id: string): void {
    this.#forget([...(this.#conversations.get(id) ?? [])].filter((entry) => typeof entry === "string"));
    this.#conversations.delete(id);
  }

  get(id: string): ResponseObject {
    return this.#turn(id).response;
  }

  update(id: string, response: ResponseObject): void {
    const turn = this.#turn(id);
    if (!["queued", "in_progress"].includes(turn.response.status)) {
      throw new StorageError("invalid", "The response is in a terminal state.");
    }
    this.#forget(idsOf(turn.response.output));
    turn.response = response;
    this.#index(response.output);
  }

  delete(id: string): void {
    const turn = this.#turn(id);
    this.#turns.delete(id);
    this.#conversations.get(turn.response.conversation?.id)?.delete(turn);
    this.#forget([...turn.inputIds, ...idsOf(turn.response.output)]);
  }

  item(id: string): Item | null {
    return this.#items.get(id) ?? null;
  }

  inputItems(id: string): Item[] {
    const { inheritedIds, inputIds } = this.#turn(id);
    return [...inheritedIds, ...inputIds].flatMap((itemId) => this.#items.get(itemId) ?? []);
  }

  /** Oldest first. The service keeps failed turns too. */
  historyIds(previousResponseId: string | undefined, conversationId: string | undefined): string[] {
    const turns = [...(this.#conversations.get(conversationId) ?? [])];
    if (previousResponseId) turns.push(this.#turn(previousResponseId));
    const ids = turns.flatMap((turn) =>
      typeof turn === "string" ? turn : [...turn.inheritedIds, ...turn.inputIds, ...idsOf(turn.response.output)],
    );
    return this.#existing([...new Set(ids)]);
  }

  #append(conversationId: string, added: (Turn | string)[]): void {
    const entries = this.#conversations.get(conversationId) ?? new Set();
    for (const entry of added) entries.add(entry);
    this.#conversations.set(conversationId, entries);
  }

  #turn(id: string): Turn {
    const turn = this.#turns.get(id);
    if (!turn) throw new StorageError("not_found", `Response '${id}' was not found.`);
    return turn;
  }

  #existing(ids: string[]): string[] {
    return ids.filter((id) => this.#items.has(id));
  }

  #index(items: Item[]): void {
    for (const item of items) if (item.id) this.#items.set(item.id, item);
  }

  #forget(ids: string[]): void {
    for (const id of ids) this.#items.delete(id);
  }
}

function idsOf(items: Item[]): string[] {
  return items.flatMap(({ id }) => id ?? []);
}
