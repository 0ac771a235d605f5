// Turns that overlap start from the same state, as parallel nodes do. The next run finds those that its state has not
// seen, and passes what they wrote through the graph's own reducers.
import { isDeepStrictEqual } from "node:util";
import type { BaseChannel } from "@langchain/langgraph";

/** How many turns back a run looks for others that have overlapped. */
export const WINDOW = 20;

/** The turns that a state has taken in: the ids of the newest, and how many came before those. */
export interface Seen {
  ids: string[];
  older: number;
}

/** What a run wrote to a field. Without `writes` its last write is the field's value, which is not stored twice. */
export interface Change {
  field: string;
  writes?: unknown[];
}

export type Values = Record<string, unknown>;

export function extended({ ids, older }: Seen, turnIds: readonly string[]): Seen {
  const kept = [...ids, ...turnIds].slice(-3 * WINDOW);
  return { ids: kept, older: older + ids.length + turnIds.length - kept.length };
}

/** Whether a state has taken in the run that left another. That run's own last turn is the last that it has seen. */
export function hasSeen({ ids, older }: Seen, other: Seen): boolean {
  return ids.includes(other.ids.at(-1) as string) || other.older + other.ids.length <= older;
}

/** Nodes often write back what they were given, so only a field whose value is new counts. */
export function changesOf(
  before: Values,
  after: Values,
  writesTo: (field: string) => Promise<unknown[]>,
): Promise<Change[]> {
  const fields = Object.keys(after).filter(
    (field) => field !== "messages" && !isDeepStrictEqual(before[field], after[field]),
  );
  return Promise.all(
    fields.map(async (field) => {
      const writes = await writesTo(field);
      // A sum can equal its last term by chance.
      const isReplaced = typeof after[field] !== "number" && isDeepStrictEqual(writes.at(-1), after[field]);
      return isReplaced ? { field } : { field, writes };
    }),
  );
}

type Left = { values: Values; changes: Change[] };

/** Adds the changes of the runs that a state has missed. Where one would undo the latest run's, the latest stands. */
export function merge(fields: Record<string, BaseChannel>, latest: Left, missed: Left[]): void {
  const { values } = latest;
  const writesOf = (left: Left) =>
    new Map(left.changes.map(({ field, writes }) => [field, writes ?? [left.values[field]]]));
  function write(field: string, writes: unknown[] = []): void {
    const channel = fields[field]?.fromCheckpoint(values[field]);
    for (const value of writes) channel?.update([value]);
    if (channel?.isAvailable()) values[field] = channel.checkpoint() ?? channel.get();
  }
  const own = writesOf(latest);
  for (const left of missed) {
    for (const [field, writes] of writesOf(left)) {
      write(field, writes);
      if (isDeepStrictEqual(values[field], left.values[field])) write(field, own.get(field));
    }
  }
}
