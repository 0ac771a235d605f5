// Reading a run as it goes on: from memory while its worker is in this process, and else by polling its log.
import { shuttingDown } from "../host/errors.js";
import type { Engine } from "./engine.js";
import { type Entry, endsTurn, type Shapes, type TurnEnd } from "./entries.js";
import { RunError } from "./errors.js";
import { isPermanent } from "./retrying.js";
import type { Run, Turn } from "./run.js";

const FIRST_POLL_MILLISECONDS = 100;
const LONGEST_POLL_MILLISECONDS = 1000;
const FAILED_POLLS = 3;

/** Whoever is waiting. Nothing is read for one who has left. */
export interface Follower {
  readonly closed: boolean;
}

/** The run's entries from this place on, in batches, up to the next question or the end. */
export async function* follow<T extends Shapes>(
  engine: Engine<T>,
  run: Run<T>,
  from: number,
  follower: Follower,
): AsyncGenerator<Entry<T>[]> {
  const wait = waiter(engine, run);
  let { entries } = run;
  let cursor = from;
  // After a rollback the log may repeat output that the follower has had from memory.
  let isSkipping = false;
  while (!follower.closed) {
    while (isSkipping && cursor < entries.length) {
      isSkipping = ["output", "step", "hand_back"].includes(entries[cursor]?.type ?? "");
      if (isSkipping) cursor++;
    }
    if (cursor < entries.length) {
      const batch = entries.slice(cursor);
      const last = batch.findIndex(endsTurn);
      cursor = entries.length;
      yield last < 0 ? batch : batch.slice(0, last + 1);
      if (last >= 0) return;
    } else if (entries !== run.entries) {
      isSkipping = cursor > run.keptEntries;
      [entries, cursor] = [run.entries, Math.min(cursor, run.keptEntries)];
    } else await wait();
  }
}

/** The turn's end, or nothing if the follower has left. */
export async function ending<T extends Shapes>(
  engine: Engine<T>,
  turn: Turn<T>,
  follower: Follower,
): Promise<TurnEnd<T> | undefined> {
  const wait = waiter(engine, turn.run);
  while (!turn.end && !follower.closed) await wait();
  return turn.end;
}

/** Gives a function that waits until the run may have changed. */
function waiter<T extends Shapes>(engine: Engine<T>, run: Run<T>): () => Promise<void> {
  let delay = 0;
  let failures = 0;
  async function poll(): Promise<void> {
    const { pages, entries } = run;
    const { length } = entries;
    if (delay > 0) await run.changed(delay);
    if (run.worker || entries.length !== length) return;
    try {
      await engine.update(run);
      failures = 0;
    } catch (error) {
      if (isPermanent(error) || ++failures >= FAILED_POLLS) throw error;
    }
    // No worker here will end the wait, so shutdown would wait for it in vain.
    if (engine.host.stopping.aborted && run.pages === pages) throw shuttingDown();
    delay = Math.min(run.pages === pages && delay ? delay * 2 : FIRST_POLL_MILLISECONDS, LONGEST_POLL_MILLISECONDS);
  }
  return () => {
    if (run.outage) throw run.outage;
    if (run.isDeleted) throw new RunError("RUN_DELETED");
    return run.worker ? run.changed() : poll();
  };
}
