import type { KnownTurns } from "../../../agent/history.js";
import type { Link } from "../wire/ids.js";
import type { Item, ResponseObject } from "../wire/objects.js";
import type { ItemPage, PageQuery } from "../wire/paging.js";
import type { PastTurn } from "./turns.js";

/** The stored responses of the current request's caller. What another caller stored does not exist here. */
export interface ResponseStorage {
  /** What a new response would follow. It is `undefined` for a conversation that the caller may not use. */
  thread(link: Link): Promise<Thread | undefined>;
  get(id: string): Promise<ResponseObject | undefined>;
  /** Stores a response's end. It gives false, and changes nothing, if the response has ended or is gone. */
  finish(response: ResponseObject): Promise<boolean>;
  delete(id: string): Promise<void>;
  /** A page of what the response inherited through `previous_response_id`, followed by its own input. */
  inputItems(id: string, query: PageQuery): Promise<ItemPage>;
  /** Those of the items that exist. */
  items(ids: string[]): Promise<Item[]>;
  /** Until when release 0.1 has renewed a running response's lease apart from the response, in milliseconds since 1970. */
  renewedUntil?(id: string): Promise<number>;
}

/** The turns that came before a response, fixed when it was asked for and read only on demand. */
export interface Thread {
  /** Oldest first, each once, and none of a turn that failed. A positive `limit` keeps the newest, and reads less. */
  items(limit?: number): Promise<Item[]>;
  /**
   * The turns that did not fail, newest first by their start, without the data of their files and images.
   *
   * @param isWanted Leaves turns out by their items, which saves asking storage whether they failed.
   */
  newestTurns(isWanted?: (items: Item[]) => boolean, known?: KnownTurns): AsyncIterable<PastTurn>;
  /** Those of these earlier responses that have been deleted. */
  deleted(ids: string[]): Promise<string[]>;
  /** The id of the conversation's newest response, where that takes no read. */
  readonly newestId: string | undefined;
  /** The conversation's latest response that did not fail. */
  latest(): Promise<ResponseObject | undefined>;
  /** Stores the start of the next response. It gives false, and changes nothing, if the id is taken. */
  add(response: ResponseObject, input: Item[]): Promise<boolean>;
}
