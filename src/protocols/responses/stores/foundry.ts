import { StorageError } from "../../../foundry/storage-error.js";
import { type StorageRequest, StorageService } from "../../../foundry/storage-service.js";
import type { Config } from "../../../host/config.js";
import { isJsonObject } from "../../../host/json.js";
import { badRequest } from "../wire/errors.js";
import { firstItemId, isResponseId, type Link } from "../wire/ids.js";
import type { Item, ResponseObject } from "../wire/objects.js";
import { type ItemPage, itemPage, type PageQuery } from "../wire/paging.js";
import { FoundryTurns } from "./foundry-turns.js";
import { withHostFields } from "./host-fields.js";
import type { Leases, ResponseStorage, Thread } from "./storage.js";
import { chainAsConversation, itemsInOrder } from "./turns.js";

// Unverified: that -1 means no limit, and how many items one request may ask for.
const NO_LIMIT = -1;
const BATCH_SIZE = 100;

const DUPLICATE = /^(conflict|already_exists|duplicate) |already exists/i;

/** Foundry's Responses storage, which knows the caller by the call id and keeps histories itself. */
export class FoundryStorage implements ResponseStorage {
  /** A renewal rewrites the start with a later time in its hostFields. Unverified: that the service takes such an update. */
  readonly leases: Leases = {
    renew: ({ response, hostFields }, until) =>
      this.#update(withHostFields({ response, hostFields: { ...hostFields, until } })),
    renewedUntil: async () => 0,
    clear: async () => {},
  };
  readonly #service: StorageService;
  readonly #turns = new FoundryTurns(this);

  constructor(config: Config) {
    this.#service = new StorageService(config);
  }

  async thread({ previousResponseId, conversationId }: Link): Promise<Thread | undefined> {
    const [inherited, conversation] = await Promise.all([
      previousResponseId ? this.#historyIds({ previous_response_id: previousResponseId }) : [],
      conversationId ? this.#historyIds({ conversation_id: conversationId }) : [],
    ]);
    const isEmpty = !conversation?.length && !previousResponseId;
    if (isEmpty && conversationId && isResponseId(conversationId) && (await this.get(conversationId))) {
      throw chainAsConversation(conversationId);
    }
    if (!inherited || !conversation) return undefined;
    const ids = [...new Set([...conversation, ...inherited])];
    return {
      items: (limit) => itemsInOrder(this.#turns.newest(ids, true), limit),
      newestTurns: (isWanted) => this.#turns.newest(ids, false, isWanted),
      latest: () => this.#turns.latest(conversation),
      add: (response, input) =>
        this.#create({ response, input_items: namingResponse(input, response.id), history_item_ids: inherited }),
    };
  }

  async get(id: string): Promise<ResponseObject | undefined> {
    const response = await this.#read({ method: "GET", path: pathOf(id) }, isResponse);
    if (response) this.#turns.remember(response);
    return response;
  }

  async finish(response: ResponseObject): Promise<boolean> {
    try {
      await this.#update(response);
      this.#turns.remember(response);
      return true;
    } catch (error) {
      if (error instanceof StorageError && [400, 404, 409].includes(error.status ?? 0)) return false;
      throw error;
    }
  }

  async delete(id: string): Promise<void> {
    await this.#service.request({ method: "DELETE", path: pathOf(id) }).catch(absentOrRefused);
  }

  async inputItems(id: string, query: PageQuery): Promise<ItemPage> {
    const page = await this.#read({ method: "GET", path: `${pathOf(id)}/input_items`, query: { ...query } }, isPage);
    const data = page?.data ?? [];
    return itemPage(data, page?.has_more ?? data.length === query.limit);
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

  async #create(body: object): Promise<boolean> {
    try {
      await this.#service.request({ method: "POST", path: "responses", body: JSON.stringify(body) });
      return true;
    } catch (error) {
      const { status, code, message } = refusalOf(error);
      if (status === 409 || (status === 400 && DUPLICATE.test(`${code} ${message}`))) return false;
      throw error;
    }
  }

  async #update(response: ResponseObject): Promise<void> {
    await this.#service.request({ method: "POST", path: pathOf(response.id), body: JSON.stringify(response) });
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

function refusalOf(error: unknown): { status?: number | undefined; code?: unknown; message?: unknown } {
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
