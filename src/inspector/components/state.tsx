import type { JSX } from "preact";

const TONES = new Map(
  Object.entries({
    good: ["completed", "running"],
    busy: ["sending", "submitted", "working", "starting", "stopping"],
    warn: ["input-required", "auth-required", "incomplete", "lost", "paused"],
    bad: ["failed", "rejected"],
  }).flatMap(([tone, states]) => states.map((state) => [state, tone] as const)),
);

/** The state of a turn, a task or a sandbox. */
export function State({ state }: { state: string }): JSX.Element {
  return <span class={`state ${TONES.get(state) ?? ""}`}>{state.replaceAll("-", " ")}</span>;
}
