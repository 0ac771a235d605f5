import { StorageError } from "../../foundry/storage-error.js";
import { type Item, isRunning, type ResponseObject } from "../../protocols/responses/wire/objects.js";

interface Turn {
  response: ResponseObject;
  inheritedIds: string[];
  inputIds: string[];
}

/** One user's part of the Responses storage. */
export class EmulatedResponses {
  readonly #turns = new Map<string, Turn>();
  readonly #items = new Map<string | undefined, Item>();
  readonly #conversations = new Map<string | undefined, Set<Turn>>();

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
    if (conversationId) {
      this.#conversations.set(conversationId, (this.#conversations.get(conversationId) ?? new Set<Turn>()).add(turn));
    }
  }

  get(id: string): ResponseObject {
    return this.#turn(id).response;
  }

  update(id: string, response: ResponseObject): void {
    const turn = this.#turn(id);
    if (!isRunning(turn.response)) throw new StorageError("invalid", "The response is in a terminal state.");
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
    const ids = turns.flatMap(({ response, inheritedIds, inputIds }) => [
      ...inheritedIds,
      ...inputIds,
      ...idsOf(response.output),
    ]);
    return this.#existing([...new Set(ids)]);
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
