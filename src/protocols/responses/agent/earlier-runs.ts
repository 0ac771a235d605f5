// A thread's turns, put together into the runs that made them.

import type { EarlierRun } from "../../../agent/context.js";
import type { KnownTurns } from "../../../agent/history.js";
import { isOutlineNote } from "../stored-responses.js";
import type { StoredResponse } from "../stores/host-fields.js";
import type { Thread } from "../stores/storage.js";
import { type PastTurn, withoutFileData } from "../stores/turns.js";
import type { Item } from "../wire/objects.js";
import { entriesOf, isAnswered } from "./history.js";
import { splitInput } from "./input.js";

type Find = (responseId: string) => Promise<StoredResponse | undefined>;
type ReadTurn = PastTurn & { stored: StoredResponse | undefined };

/** Newest first. What a client has sent along counts as a run that remembered nothing. */
export async function earlierRuns(
  thread: Thread,
  ownRunId: string,
  { limit, known, running }: { limit: number; known: KnownTurns; running: boolean },
  find: Find,
): Promise<EarlierRun[]> {
  /** For each run, its turns in their order. */
  const runs: ReadTurn[][] = [];
  let reading: Promise<ReadTurn>[] = [];
  async function collect(): Promise<void> {
    for (const turn of await Promise.all(reading)) {
      const runId = turn.stored?.hostFields.run;
      if (runId === ownRunId || (turn.stored?.response.status === "cancelled" && !isAnswered(turn.items))) continue;
      const later = runs.at(-1);
      if (runId && later?.[0]?.stored?.hostFields.run === runId) later.unshift(turn);
      else runs.push([turn]);
    }
    reading = [];
  }

  // The responses are read side by side, as many at a time as there are runs missing.
  for await (const turn of thread.newestTurns(running ? undefined : isAnswered, known)) {
    const read = (async () => ({ ...turn, stored: turn.responseId ? await find(turn.responseId) : undefined }))();
    // It is awaited only after the next turns have come.
    read.catch(() => {});
    if (runs.length + reading.push(read) < limit) continue;
    await collect();
    const hasItsStart = !runs.at(-1)?.[0]?.stored?.hostFields.turn;
    if (runs.length > limit || (runs.length === limit && hasItsStart)) break;
  }
  await collect();
  return runs.flatMap(runsOf);
}

export function sentAlongRuns(items: Item[]): EarlierRun[] {
  return items.length > 0 ? [{ entries: entriesOf(items) }] : [];
}

function runsOf(turns: ReadTurn[]): EarlierRun[] {
  const items = turns.flatMap(({ items, stored }) =>
    stored && isOutlineNote(items.at(-1))
      ? [...items.slice(0, -1), ...stored.response.output.map(withoutFileData)]
      : items,
  );
  const { state, turn = 0 } = turns.at(-1)?.stored?.hostFields ?? {};
  const turnIds = turns.flatMap(({ responseId }) => responseId ?? []);
  // It may have ended since its items were read, and is then given whole to the next run.
  const last = turns.at(-1) as ReadTurn;
  if (last.stored && !isAnswered(last.items)) return [{ turnIds, entries: [], isOpen: true }];
  // The value may hold the words of any of the run's responses.
  const remembered = turn + 1 === turns.length ? Object(state).memory : undefined;
  if (remembered === undefined) return [{ turnIds, entries: entriesOf(items) }];
  const { earlier } = splitInput(inputOf(turns[0] as ReadTurn));
  return [
    { turnIds, entries: entriesOf(items.filter((item) => !earlier.includes(item))), remembered },
    ...sentAlongRuns(earlier),
  ];
}

function inputOf({ items, stored }: ReadTurn): Item[] {
  const outputs = isOutlineNote(items.at(-1)) ? 1 : (stored?.response.output.length ?? 0);
  return items.slice(0, items.length - outputs);
}
