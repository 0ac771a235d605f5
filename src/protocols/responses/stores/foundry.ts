import { StorageError } from "../../../foundry/storage-error.js";
import { type StorageRequest, StorageService } from "../../../foundry/storage-service.js";
import type { Config } from "../../../host/config.js";
import { isJsonObject } from "../../../host/json.js";
import { badRequest } from "../wire/errors.js";
import { firstItemId, isResponseId, type Link } from "../wire/ids.js";
import type { Item, ResponseObject } from "../wire/objects.js";
import { type ItemPage, itemPage, type PageQuery } from "../wire/paging.js";
import { completeItem, completeResponse } from "../wire/response.js";
import { fileStore } from "./file-store.js";
import { fit, overflowKeyOf, restore } from "./foundry-overflow.js";
import { BATCH_SIZE, isDuplicate, isTooLate, NO_LIMIT, type ServiceRefusal } from "./foundry-rules.js";
import { FoundryTurns, newestResponseIn, without } from "./foundry-turns.js";
import type { ResponseStorage, Thread } from "./storage.js";
import { chainAsConversation, itemsInOrder } from "./turns.js";

/** Foundry's Responses storage, which knows the caller by the call id and keeps histories itself. */
export class FoundryStorage implements ResponseStorage {
  readonly #service: StorageService;
  readonly #turns = new FoundryTurns({ get: (id) => this.#stored(id), items: (ids) => this.items(ids) });
  /** Holds what is too long for a response's metadata. Most agents never use it. */
  readonly #overflow = fileStore("responses-overflow");

  constructor(config: Config) {
    this.#service = new StorageService(config);
  }

  async thread({ previousResponseId, conversationId }: Link): Promise<Thread | undefined> {
    const [inherited, conversation] = await Promise.all([
      previousResponseId ? this.#historyIds({ previous_response_id: previousResponseId }) : [],
      conversationId ? this.#historyIds({ conversation_id: conversationId }) : [],
    ]);
    const isEmpty = !conversation?.length && !previousResponseId;
    if (isEmpty && conversationId && isResponseId(conversationId) && (await this.#stored(conversationId))) {
      throw chainAsConversation(conversationId);
    }
    if (!inherited || !conversation) return undefined;
    const ids = [...new Set([...conversation, ...inherited])];
    return {
      items: (limit) => itemsInOrder(this.#turns.newest(ids, true), limit),
      newestTurns: (isWanted, known) => this.#turns.newest(known ? without(ids, known) : ids, false, isWanted),
      deleted: (responseIds) => this.#turns.deleted(ids, responseIds),
      get newestId() {
        return newestResponseIn(conversation);
      },
      latest: async () => this.#whole(await this.#turns.latest(conversation)),
      add: (response, input) => this.#create(response, namingResponse(input, response.id), inherited),
    };
  }

  async get(id: string): Promise<ResponseObject | undefined> {
    return this.#whole(await this.#stored(id));
  }

  async finish(whole: ResponseObject): Promise<boolean> {
    const { response, outside, movesMetadata } = fit(whole);
    // Only its caller's metadata can have made the response's start overflow.
    const earlierKey = outside && movesMetadata ? overflowKeyOf(await this.#stored(whole.id)) : undefined;
    if (outside) await this.#overflow.create(outside.key, outside.value);
    const isStored = await this.#post(pathOf(whole.id), response, isTooLate);
    if (isStored) this.#turns.remember(response);
    if (outside && (earlierKey || !isStored)) await this.#deleteUnused(whole.id, [earlierKey, outside.key]);
    return isStored;
  }

  async delete(id: string): Promise<void> {
    // In this order a delete that fails halfway can be repeated.
    const key = overflowKeyOf(await this.#stored(id));
    if (key) await this.#overflow.delete(key);
    await this.#service.request({ method: "DELETE", path: pathOf(id) }).catch(absentOrRefused);
  }

  async inputItems(id: string, query: PageQuery): Promise<ItemPage> {
    const page = await this.#read({ method: "GET", path: `${pathOf(id)}/input_items`, query: { ...query } }, isPage);
    const data = page?.data ?? [];
    return itemPage(data.map(completeItem), page?.has_more ?? data.length === query.limit);
  }

  async items(ids: string[]): Promise<Item[]> {
    const found: Item[] = [];
    for (let start = 0; start < ids.length; start += BATCH_SIZE) {
      const body = JSON.stringify({ item_ids: ids.slice(start, start + BATCH_SIZE) });
      const batch = await this.#read({ method: "POST", path: "items/batch/retrieve", body }, isList<Item | null>);
      found.push(...(batch ?? []).filter((item) => item !== null));
    }
    return found;
  }

  #historyIds(anchor: Record<string, string>): Promise<string[] | undefined> {
    const query = { limit: NO_LIMIT, ...anchor };
    return this.#read({ method: "GET", path: "history/item_ids", query }, isList<string>);
  }

  /** The response as the service holds it. */
  async #stored(id: string): Promise<ResponseObject | undefined> {
    const response = await this.#read({ method: "GET", path: pathOf(id) }, isResponse);
    if (response) this.#turns.remember(response);
    return response;
  }

  async #whole(stored: ResponseObject | undefined): Promise<ResponseObject | undefined> {
    if (!stored) return undefined;
    const whole = await restore(stored, this.#overflow);
    if (whole) return completeResponse(whole);
    // The response has ended since it was read, or is being deleted.
    const now = await this.#stored(stored.id);
    return overflowKeyOf(now) === overflowKeyOf(stored) ? completeResponse(stored) : this.#whole(now);
  }

  async #create(whole: ResponseObject, input_items: Item[], history_item_ids: string[]): Promise<boolean> {
    const { response, outside } = fit(whole);
    if (outside) await this.#overflow.create(outside.key, outside.value);
    const isStored = await this.#post("responses", { response, input_items, history_item_ids }, isDuplicate);
    if (outside && !isStored) await this.#deleteUnused(whole.id, [outside.key]);
    return isStored;
  }

  /** Gives false for the refusal that the write expects. */
  async #post(path: string, body: object, isExpected: (refusal: ServiceRefusal) => boolean): Promise<boolean> {
    try {
      await this.#service.request({ method: "POST", path, body: JSON.stringify(body) });
      return true;
    } catch (error) {
      if (isExpected(refusalOf(error))) return false;
      throw error;
    }
  }

  /** A write that was refused may still have worked, if its first reply was lost. So the service says what is in use. */
  async #deleteUnused(id: string, overflowKeys: (string | undefined)[]): Promise<void> {
    const inUse = overflowKeyOf(await this.#stored(id));
    for (const key of overflowKeys) if (key && key !== inUse) await this.#overflow.delete(key);
  }

  async #read<T>(request: StorageRequest, isExpected: (body: unknown) => body is T): Promise<T | undefined> {
    const reply = await this.#service.request(request).catch(absentOrRefused);
    if (!reply) return undefined;
    if (isExpected(reply.body)) return reply.body;
    throw new StorageError("unreadable", "The reply of Foundry's Responses storage is not in the expected format.");
  }
}

/** The service lists a history's items and not its responses, so the id of a turn's first item names its response. */
function namingResponse(input: Item[], responseId: string): Item[] {
  const [first] = input;
  return first ? input.with(0, { ...first, id: firstItemId(first.type, responseId) ?? first.id }) : input;
}

function pathOf(id: string): string {
  return `responses/${encodeURIComponent(id)}`;
}

function refusalOf(error: unknown): ServiceRefusal {
  if (!(error instanceof StorageError)) return {};
  const { status, body } = error;
  return { ...(isJsonObject(body) && isJsonObject(body.error) && body.error), status };
}

/** What the service finds wrong with a read is about ids that the caller gave, so the caller is told. */
function absentOrRefused(error: unknown): undefined {
  const { status, message } = refusalOf(error);
  if (status === 404) return undefined;
  if (status !== 400 && status !== 409) throw error;
  throw badRequest("response_id", typeof message === "string" ? message : "Storage refused the request.");
}

function isResponse(body: unknown): body is ResponseObject {
  return isJsonObject(body) && typeof body.status === "string";
}

function isPage(body: unknown): body is { data: Item[]; has_more?: boolean } {
  return isJsonObject(body) && Array.isArray(body.data);
}

function isList<T>(body: unknown): body is T[] {
  return Array.isArray(body);
}
