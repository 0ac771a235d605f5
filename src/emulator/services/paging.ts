import { invalid, readField } from "./rules.js";

/**
 * One page of a list. A cursor whose entry is gone gives an empty page.
 *
 * @param entries Oldest first.
 */
export function pageOf<T>(entries: T[], query: Record<string, string>, cursorOf: (entry: T) => string) {
  const { after, before } = query;
  const order = readField("order", query.order);
  const limit = readField("limit", query.limit);
  if (after !== undefined && before !== undefined) throw invalid("before", "cannot be combined with after");

  let range = order === "desc" ? entries.toReversed() : entries;
  const cursor = after ?? before;
  if (cursor !== undefined) {
    const index = range.findIndex((entry) => cursorOf(entry) === cursor);
    if (index < 0) range = [];
    else range = after === undefined ? range.slice(0, index) : range.slice(index + 1);
  }
  const data = range.slice(0, limit);
  const cursors = data.map(cursorOf);
  return {
    object: "list",
    data,
    first_id: cursors[0] ?? null,
    last_id: cursors.at(-1) ?? null,
    has_more: range.length > limit,
  };
}
