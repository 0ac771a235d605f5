import type { KnownTurns } from "../../../agent/history.js";
import { responseIdIn, responseTag, tagInItemId } from "../wire/ids.js";
import type { Item, ResponseObject } from "../wire/objects.js";
import type { ResponseStorage } from "./storage.js";
import { type PastTurn, withoutFileData } from "./turns.js";

/** How many turns are read at once. Each can hold as many megabytes as a request. */
const TURNS_AT_ONCE = 4;
const REMEMBERED_TURNS = 10_000;

/** Items that are known to be of one turn. */
interface Group extends PastTurn {
  /** False for a lone item, as each of another host's is. */
  isWhole: boolean;
}

/**
 * Turns a history of Foundry's, which is a flat list of item ids with the failed turns in it, back into turns. The ids
 * that this host makes show which belong together, and the first of a turn names its response.
 */
export class FoundryTurns {
  readonly #storage: Pick<ResponseStorage, "get" | "items">;
  /** The last item ids of turns that ended without failing. That is final, so their status is read once at most. */
  readonly #succeeded = new Set<string | undefined>();

  constructor(storage: Pick<ResponseStorage, "get" | "items">) {
    this.#storage = storage;
  }

  /** Notes how a stored response has ended. */
  remember({ status, output }: Partial<ResponseObject>): void {
    const id = output?.at(-1)?.id;
    if (!id || (status !== "completed" && status !== "incomplete")) return;
    this.#succeeded.add(id);
    if (this.#succeeded.size > REMEMBERED_TURNS) this.#succeeded.delete(this.#succeeded.values().next().value);
  }

  /** The wanted turns that did not fail, newest first. */
  async *newest(ids: string[], files: boolean, isWanted = (_items: Item[]) => true): AsyncIterable<PastTurn> {
    for await (const batch of this.#batches(ids, files)) {
      const kept = await Promise.all(
        batch.map(async (turn) => (isWanted(turn.items) ? !(await this.#hasFailed(turn)) : this.#isAddedItem(turn))),
      );
      yield* batch.filter((_, index) => kept[index]).map(({ responseId, items }) => ({ responseId, items }));
    }
  }

  /** The newest response that did not fail. */
  async latest(ids: string[]): Promise<ResponseObject | undefined> {
    for (const group of groupIds(ids)) {
      const responseId = namedResponse(group) ?? responseOf(group, await this.#storage.items(group.slice(-1)));
      const response = responseId ? await this.#storage.get(responseId) : undefined;
      if (response && response.status !== "failed") return response;
    }
    return undefined;
  }

  /** One request finds the last items of those responses that are still there. Any other is asked for by itself. */
  async deleted(ids: string[], responseIds: string[]): Promise<string[]> {
    const lastItems = new Map(groupIds(ids).map((group) => [namedResponse(group), group.at(-1)]));
    const found = await this.#storage.items(responseIds.flatMap((id) => lastItems.get(id) ?? []));
    const kept = new Set(found.flatMap(({ id }) => id ?? []));
    const doubtful = responseIds.filter((id) => !kept.has(lastItems.get(id) ?? ""));
    const responses = await Promise.all(doubtful.map((id) => this.#storage.get(id)));
    return doubtful.filter((_, index) => !responses[index]);
  }

  /** What a caller has put into a conversation itself is no turn, so it needs no reply to count. */
  async #isAddedItem({ responseId, items }: PastTurn): Promise<boolean> {
    if (items.some((item) => item.response_id)) return false;
    return !responseId || !(await this.#storage.get(responseId));
  }

  async #hasFailed({ responseId, items }: PastTurn): Promise<boolean> {
    if (!responseId || this.#succeeded.has(items.at(-1)?.id)) return false;
    return (await this.#storage.get(responseId))?.status === "failed";
  }

  async *#batches(ids: string[], files: boolean): AsyncIterable<PastTurn[]> {
    const groups = groupIds(ids);
    let open: Group | undefined;
    for (let start = 0; start < groups.length; start += TURNS_AT_ONCE) {
      const turns: Group[] = open ? [open] : [];
      for (const group of await this.#read(groups.slice(start, start + TURNS_AT_ONCE), files)) {
        const later = turns.at(-1);
        if (later && belongsTo(group, later)) later.items.unshift(...group.items);
        else turns.push(group);
      }
      open = turns.at(-1)?.isWhole === false ? turns.pop() : undefined;
      yield turns;
    }
    if (open) yield [open];
  }

  async #read(groups: string[][], files: boolean): Promise<Group[]> {
    const found = await this.#storage.items(groups.flat());
    const byId = new Map(found.map((item) => [item.id, files ? item : withoutFileData(item)]));
    return groups.flatMap((ids) => {
      const items = ids.flatMap((id) => byId.get(id) ?? []);
      const responseId = namedResponse(ids) ?? responseOf(ids, items);
      return items.length > 0 ? { responseId, items, isWhole: ids.length > 1 } : [];
    });
  }
}

/** A history's ids, without those of the known responses. */
export function without(ids: string[], known: KnownTurns): string[] {
  const kept: string[][] = [];
  for (const group of groupIds(ids)) {
    const next = known.meet(namedResponse(group));
    if (next === "stop") break;
    if (next === "read") kept.push(group);
  }
  return kept.reverse().flat();
}

/** The response that a history ends with, if its ids name it. */
export function newestResponseIn(ids: string[]): string | undefined {
  return namedResponse(groupIds(ids)[0] ?? []);
}

/** The ids that belong together, newest group first. */
function groupIds(ids: string[]): string[][] {
  const groups: string[][] = [];
  let tags: (string | undefined)[] = [];
  for (const id of ids) {
    const tag = tagInItemId(id);
    if (tag && tags.includes(tag)) groups.at(-1)?.push(id);
    else {
      groups.push([id]);
      tags = [tag, responseTag(responseIdIn(id))];
    }
  }
  return groups.reverse();
}

/** The response that a group's first id names, if the next id confirms it. */
function namedResponse([first = "", next = ""]: string[]): string | undefined {
  const id = responseIdIn(first);
  return tagInItemId(next) === responseTag(id) ? id : undefined;
}

/** Unverified: that items come back with their `response_id`. A lone id may name a response that has no output. */
function responseOf([first = "", next]: string[], items: Item[]): string | undefined {
  const stated = items.find((item) => item.response_id)?.response_id;
  return stated ?? (next || items[0]?.role === "assistant" ? undefined : responseIdIn(first));
}

/** Whether a lone item of another host's is part of the turn that follows it. Only its output may name a response. */
function belongsTo(group: Group, later: Group): boolean {
  const [item] = group.items;
  if (group.isWhole || later.isWhole || !item) return false;
  if (item.response_id) return item.response_id === later.responseId;
  return item.role !== "assistant" || later.items[0]?.role !== "user";
}
