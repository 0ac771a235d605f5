// An agent on all three protocols, durable or not, on the emulated store or on PostgreSQL.
import { isDeepStrictEqual } from "node:util";
import { openEmulated } from "../stores/emulated.mjs";
import { openPostgres } from "../stores/postgres.mjs";
import { check } from "./checker.mjs";
import { exercised, runsIn } from "./exercise.mjs";
import { GUARDS } from "./guards.mjs";
import { applyLoad, takeStock } from "./load.mjs";

const FAULTS = ["SIGKILL", "SIGTERM", "short freeze", "long freeze", "outage"];

export function agents(round) {
  return {
    program: "agents/host.mjs",
    settings: {
      durable: round.durable,
      leaseSeconds: 8,
      limits: { writeRetrySeconds: 10, shutdownSeconds: 1 },
      faults: [...FAULTS, "long outage"],
      callsPerFault: 200,
      atOnce: 40,
    },
    shortSettings: { leaseSeconds: 3, faults: FAULTS, callsPerFault: 20, atOnce: 20 },
    openStore: round.store === "postgres" ? openPostgres : openEmulated,
    applyLoad,
    takeStock,
    sizeOf: runsIn,
    finalStates: ({ finalReads }) => finalReads.map(({ seen }) => [seen.state ?? seen.problem, seen.code].join(" ")),
    exercised,
    check,
    guards: Object.fromEntries(Object.entries(GUARDS).filter(([, guard]) => isDeepStrictEqual(guard.round, round))),
  };
}
