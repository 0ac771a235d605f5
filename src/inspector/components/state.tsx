import { type Context, createContext, type JSX } from "preact";
import { useContext } from "preact/hooks";

const TONES = new Map(
  Object.entries({
    good: ["completed", "running"],
    busy: ["sending", "submitted", "working", "canceling", "starting", "stopping"],
    warn: ["input-required", "auth-required", "incomplete", "lost", "paused", "interrupted"],
    bad: ["failed", "rejected"],
  }).flatMap(([tone, states]) => states.map((state) => [state, tone] as const)),
);
const LASTING = [
  "completed",
  "failed",
  "rejected",
  "canceled",
  "incomplete",
  "lost",
  "stopped",
  "answered",
  "accepted",
];

/** Whether what is shown comes from an emulator that is gone. */
export const IsStale: Context<boolean> = createContext(false);

/** The state of a turn, a task or a sandbox. One that may have changed unseen is given as what it was. */
export function State({ state, isOld = false }: { state: string; isOld?: boolean }): JSX.Element {
  const isPast = (useContext(IsStale) || isOld) && !LASTING.includes(state);
  const words = state.replaceAll("-", " ");
  return (
    <span class={`state ${isPast ? "" : (TONES.get(state) ?? "")}`}>{isPast ? `last seen: ${words}` : words}</span>
  );
}
