import { setImmediate } from "node:timers/promises";

/** Whether `work` settled within the time. Its failure is passed on, and it is not stopped. */
export function finishesWithin(work: unknown, milliseconds: number): Promise<boolean> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(resolve, milliseconds, false);
    Promise.resolve(work)
      .finally(() => clearTimeout(timer))
      .then(() => resolve(true), reject);
  });
}

const TURN_MILLISECONDS = 5;

/**
 * Await the returned function in a loop over an agent's output. A generator that never waits for I/O would
 * otherwise keep sockets, timers and `/readiness` waiting until it ends.
 */
export function pacer(): () => Promise<void> | undefined {
  let due = performance.now() + TURN_MILLISECONDS;
  return () => {
    if (performance.now() < due) return undefined;
    return setImmediate().then(() => {
      due = performance.now() + TURN_MILLISECONDS;
    });
  };
}

let endOfTurn: Promise<void> | undefined;

/** Resolves for all who wait at once, when the event loop has read every socket that is ready. */
export function turnEnded(): Promise<void> {
  endOfTurn ??= setImmediate().then(() => {
    endOfTurn = undefined;
  });
  return endOfTurn;
}

let [lastSecond, lastText] = [Number.NaN, ""];

/** Whole milliseconds since 1970 in ISO 8601. A busy host asks many times a second, and `toISOString` is slow. */
export function timestampOf(at: number): string {
  const second = Math.floor(at / 1000);
  if (second !== lastSecond) [lastSecond, lastText] = [second, new Date(at).toISOString().slice(0, -4)];
  return `${lastText}${String(at - second * 1000).padStart(3, "0")}Z`;
}

export function timestampNow(): string {
  return timestampOf(Date.now());
}
