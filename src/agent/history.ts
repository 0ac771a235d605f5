import type { HistoryEntry, HistoryOptions } from "./context.js";

/**
 * The newest `limit` messages, oldest first, without blank ones. It reads no more than it needs.
 *
 * @param turns Newest first. The entries of each are oldest first.
 */
export async function newestEntries(
  turns: AsyncIterable<HistoryEntry[]>,
  { limit = Number.POSITIVE_INFINITY, tools = false }: HistoryOptions,
): Promise<HistoryEntry[]> {
  const newestFirst: HistoryEntry[] = [];
  let messages = 0;
  for await (const entries of limit > 0 ? turns : []) {
    for (const entry of entries.toReversed()) {
      if (messages >= limit) break;
      if ("role" in entry ? !entry.content.trim() : !tools) continue;
      if ("role" in entry) messages++;
      newestFirst.push(entry);
    }
    if (messages >= limit) break;
  }
  return inPairs(newestFirst.reverse());
}

/** The entries of one run, as `history()` would give them. */
export function usable(entries: HistoryEntry[]): HistoryEntry[] {
  return inPairs(entries.filter((entry) => !("role" in entry) || entry.content.trim()));
}

/** Models refuse a result without its call, which the limit may have cut off, and a call without its result. */
function inPairs(entries: HistoryEntry[]): HistoryEntry[] {
  const open = new Map<string, HistoryEntry>();
  const paired = new Set<HistoryEntry>();
  for (const entry of entries) {
    if ("role" in entry) continue;
    const call = open.get(entry.id);
    if (entry.type === "tool_call") open.set(entry.id, entry);
    else if (call && open.delete(entry.id)) paired.add(call).add(entry);
  }
  return entries.filter((entry) => "role" in entry || paired.has(entry));
}

/** The turns that a walk into the past knows already. It leaves them out, and ends once it has met `limit` of them. */
export class KnownTurns {
  readonly #ids: Set<string>;
  readonly #met = new Set<string>();
  readonly #limit: number;

  constructor(ids: readonly string[] | undefined, limit: number) {
    this.#ids = new Set(ids);
    this.#limit = limit;
  }

  /** What to do with the next turn back. Asking about it again changes nothing. */
  meet(id = ""): "read" | "skip" | "stop" {
    if (!this.#ids.has(id)) return "read";
    return this.#met.add(id).size < this.#limit ? "skip" : "stop";
  }
}
