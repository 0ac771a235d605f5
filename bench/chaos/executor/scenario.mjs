// A native A2A executor on the emulated store.
import { LONGEST_DELAY_MILLISECONDS } from "../faults.mjs";
import { openEmulated } from "../stores/emulated.mjs";
import { check } from "./checker.mjs";
import { exercised } from "./exercise.mjs";
import { GUARDS } from "./guards.mjs";
import { acknowledged, applyLoad, readEveryTask } from "./load.mjs";
import { sightingsOf } from "./sightings.mjs";

export const executor = {
  program: "executor/host.mjs",
  settings: {
    leaseSeconds: 2,
    limits: { writeRetrySeconds: 4, shutdownSeconds: 1 },
    faults: ["SIGKILL", "SIGTERM", "short freeze", "long freeze", "outage"],
    callsPerFault: 0,
    // A dead host's last write can be held up, and the service's clock counts whole seconds. One more is margin.
    lapseMilliseconds: LONGEST_DELAY_MILLISECONDS + (2 + 2) * 1000,
    atOnce: 80,
  },
  shortSettings: { atOnce: 20 },
  openStore: openEmulated,
  applyLoad,
  takeStock: readEveryTask,
  sizeOf: acknowledged,
  finalStates: ({ finalReads }) => finalReads.flatMap(sightingsOf).map(({ state }) => state.toLowerCase()),
  exercised,
  check,
  guards: GUARDS,
};
