import { badRequest } from "./errors.js";
import type { Item } from "./objects.js";

export interface PageQuery {
  limit: number;
  order: "asc" | "desc";
  after: string | undefined;
  before: string | undefined;
}

export interface ItemPage {
  object: "list";
  data: Item[];
  first_id: string | null;
  last_id: string | null;
  has_more: boolean;
}

export function readPageQuery(query: Record<string, string>): PageQuery {
  const { limit = "20", after, before } = query;
  const order = query.order?.toLowerCase() ?? "desc";
  if (!/^\d+$/.test(limit) || Number(limit) < 1 || Number(limit) > 100) {
    throw badRequest("limit", "limit must be a whole number from 1 to 100.");
  }
  if (order !== "asc" && order !== "desc") throw badRequest("order", "order must be 'asc' or 'desc'.");
  return { limit: Number(limit), order, after: after || undefined, before: before || undefined };
}

export function itemPage(data: Item[], hasMore: boolean): ItemPage {
  return { object: "list", data, first_id: data[0]?.id ?? null, last_id: data.at(-1)?.id ?? null, has_more: hasMore };
}

/** One page of a list that is oldest first. A cursor that is not in the list is ignored. */
export function pageOf(items: Item[], { limit, order, after, before }: PageQuery): ItemPage {
  const ordered = order === "asc" ? items : items.toReversed();
  const end = ordered.findIndex(({ id }) => id === before);
  const rest = ordered.slice(ordered.findIndex(({ id }) => id === after) + 1, end < 0 ? undefined : end);
  return itemPage(rest.slice(0, limit), rest.length > limit);
}
