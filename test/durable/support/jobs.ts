import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { built } from "../../support/built.ts";
import { folderWith } from "../../support/folder.ts";
import { startProgram } from "../../support/process.ts";

export const AGENT = built("test/durable/support/agent.mjs");

/** The test's side of the folder in which the agent notes its events and looks for its gate. */
export function watchJobs() {
  const folder = folderWith({ events: "", clock: "" });
  const notes = (caller) =>
    (readFileSync(join(folder, "events"), "utf8").match(/.+(?=\n)/g) ?? [])
      .map((line) => JSON.parse(line))
      .filter(({ name }) => name === caller.name);
  const events = (caller) => notes(caller).map(({ event }) => event);
  const count = (caller, event) => events(caller).filter((other) => other === event).length;
  return {
    env: { FOLDER: folder, LOG_LEVEL: "info", OTEL_SDK_DISABLED: "true" },
    folder,
    notes,
    events,
    /** Waits until the run of each caller has come to this event so many times. */
    reach: (callers, event, times = 1) =>
      expect
        .poll(() => callers.each((caller) => count(caller, event)), { message: event })
        .toEqual(Object.fromEntries(callers.all.map((caller) => [caller.constructor.protocol, times]))),
    /** Moves the clock of the agent's processes. */
    advance: (seconds) => appendFileSync(join(folder, "clock"), ".".repeat(seconds)),
    /** Lets the waiting runs go on: those of one process, or all. */
    openGate: (pid) => writeFileSync(join(folder, pid ? `gate ${pid}` : "gate"), ""),
  };
}

/** Starts the agent in a process of its own, which callers reach with these identity headers. */
export async function startWorker(env, headers) {
  const program = await startProgram(AGENT, env);
  return {
    ...program,
    pid: program.child.pid,
    urlOf: (protocol, path) => `${program.url}/${protocol}${path}`,
    headers,
    stop(signal) {
      program.child.kill(signal);
      return program.exited;
    },
  };
}
