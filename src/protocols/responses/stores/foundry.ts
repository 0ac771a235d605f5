import { StorageError } from "../../../foundry/storage-error.js";
import { type StorageRequest, StorageService } from "../../../foundry/storage-service.js";
import type { Config } from "../../../host/config.js";
import { isJsonObject } from "../../../host/json.js";
import { badRequest } from "../wire/errors.js";
import type { Link } from "../wire/ids.js";
import type { Item, ResponseObject } from "../wire/objects.js";
import { type ItemPage, itemPage, type PageQuery } from "../wire/paging.js";
import { withHostFields } from "./host-fields.js";
import type { Leases, ResponseStorage, Thread } from "./storage.js";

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

  constructor(config: Config) {
    this.#service = new StorageService(config);
  }

  async thread({ previousResponseId, conversationId }: Link): Promise<Thread | undefined> {
    const [inherited, conversation] = await Promise.all([
      previousResponseId ? this.#historyIds({ previous_response_id: previousResponseId }) : [],
      conversationId ? this.#historyIds({ conversation_id: conversationId }) : [],
    ]);
    if (!inherited || !conversation) return undefined;
    return {
      items: () => this.items([...new Set([...conversation, ...inherited])]),
      latest: () => this.#lastResponseIn(conversation),
      add: (response, input) => this.#create({ response, input_items: input, history_item_ids: inherited }),
    };
  }

  get(id: string): Promise<ResponseObject | undefined> {
    return this.#read({ method: "GET", path: pathOf(id) }, isResponse);
  }

  async finish(response: ResponseObject): Promise<boolean> {
    try {
      await this.#update(response);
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

  /** The service does not list a conversation's responses, but items name theirs. */
  async #lastResponseIn(itemIds: string[]): Promise<ResponseObject | undefined> {
    for (const itemId of itemIds.toReversed()) {
      const [item] = await this.items([itemId]);
      const response = item?.response_id && (await this.get(item.response_id));
      if (response && response.status !== "failed") return response;
    }
    return undefined;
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
