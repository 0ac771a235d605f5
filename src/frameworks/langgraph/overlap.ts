// Turns that overlap start from the same state, as parallel nodes do. The next run finds those that its state has not
// seen, and passes what they wrote through the graph's own reducers.
import { isDeepStrictEqual as isEqual } from "node:util";
import type { BaseChannel } from "@langchain/langgraph";

/** The turns that a state has taken in: the ids of the newest, and how many came before those. */
export interface Seen {
  ids: string[];
  older: number;
  /** How many of them the next run looks back for others. It grows for as long as an earlier run has not ended. */
  reach: number;
}

export const NOTHING_SEEN: Seen = { ids: [], older: 0, reach: 20 };

/** What a run wrote to a field. Without `writes` its last write is the field's value, which is not stored twice. */
export interface Change {
  field: string;
  writes?: unknown[];
}

export type Values = Record<string, unknown>;
export type Fields = Record<string, BaseChannel>;

export function extended({ ids, older, reach }: Seen, turnIds: readonly string[], hasOpenRun: boolean): Seen {
  const next = hasOpenRun ? reach + turnIds.length : NOTHING_SEEN.reach;
  // More than it looks back, since turns are not taken in in the order in which they began.
  const kept = [...ids, ...turnIds].slice(-next - 2 * NOTHING_SEEN.reach);
  return { ids: kept, older: older + ids.length + turnIds.length - kept.length, reach: next };
}

export const turnsSeen = ({ ids, older }: Seen): number => older + ids.length;

/** Whether a state has taken in the run that left another. That run's own last turn is the last that it has seen. */
export function hasSeen(seen: Seen, other: Seen): boolean {
  return seen.ids.includes(other.ids.at(-1) as string) || turnsSeen(other) <= seen.older;
}

/** Nodes often write back what they were given, so only what is new counts: in the state, and in an object's keys. */
export async function changesOf(
  fields: Fields,
  [before, after]: [Values, Values],
  writesTo: (field: string) => Promise<unknown[]>,
): Promise<Change[]> {
  const changes: Change[] = [];
  for (const [field, channel] of Object.entries(fields)) {
    const [old, value] = [before[field], after[field]];
    if (field === "messages" || value === undefined || isEqual(old, value)) continue;
    const writes = await writesTo(field);
    const lean = writes.map((write) => newKeysOf(write, old));
    if (!isEqual(lean, writes) && isEqual(attempt(channel, old, lean), value)) changes.push({ field, writes: lean });
    // A sum can equal its last term by chance.
    else changes.push(typeof value !== "number" && isEqual(writes.at(-1), value) ? { field } : { field, writes });
  }
  return changes;
}

type Left = { values: Values; changes: Change[] };

/** Adds the changes of the runs that a state has missed to its values. */
export function merge(fields: Fields, base: Left, missed: Left[]): void {
  const { values } = base;
  const writesOf = (left: Left) =>
    new Map(left.changes.map(({ field, writes }) => [field, writes ?? [left.values[field]]]));
  const own = writesOf(base);
  for (const [field, writes] of missed.flatMap((left) => [...writesOf(left)])) {
    const channel = fields[field];
    if (!channel) continue;
    values[field] = withReplacements(channel, reduced(channel, values[field], writes), own.get(field) ?? []);
  }
}

/** The base's turn is the later one, so it stands where its writes replace the value, or some of an object's keys. */
function withReplacements(field: BaseChannel, value: unknown, writes: unknown[]): unknown {
  // Twice, as a sum may be 0.
  const gives = (some: unknown[], result: unknown) =>
    [some, [...some, ...some]].every((times) => isEqual(attempt(field, value, times), result));
  if (writes.length > 0 && gives(writes.slice(-1), writes.at(-1))) return writes.at(-1);
  const overlaid = [value, ...writes].every(isPlain) && Object.assign({}, value, ...writes);
  return overlaid && gives(writes, overlaid) ? overlaid : value;
}

function reduced(field: BaseChannel, value: unknown, writes: unknown[]): unknown {
  const channel = field.fromCheckpoint(value);
  for (const write of writes) channel.update([write]);
  return channel.isAvailable() ? (channel.checkpoint() ?? channel.get()) : undefined;
}

/** On copies, since a reducer may change its arguments. It gives nothing if the reducer refuses them. */
function attempt(field: BaseChannel, value: unknown, writes: unknown[]): unknown {
  try {
    return reduced(field, copyOf(value), writes.map(copyOf));
  } catch {
    return undefined;
  }
}

const isPlain = (value: unknown): value is Values => Object(value).constructor === Object && value != null;

/** Unlike `structuredClone` it leaves instances, such as messages, what they are. */
function copyOf(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(copyOf);
  if (value instanceof Set || value instanceof Map) return structuredClone(value);
  return isPlain(value) ? Object.fromEntries(Object.entries(value).map(([key, each]) => [key, copyOf(each)])) : value;
}

function newKeysOf(write: unknown, old: unknown): unknown {
  if (!isPlain(write) || !isPlain(old)) return write;
  return Object.fromEntries(Object.entries(write).filter(([key, value]) => !isEqual(value, old[key])));
}
