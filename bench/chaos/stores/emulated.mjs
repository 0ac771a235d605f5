// Foundry's storage and task service, emulated. Each place in the fleet is one session, so that a host which replaces
// another finds its task records, as a restarted sandbox does.
import { setTimeout as sleep } from "node:timers/promises";
import { startFoundryServices } from "foundry-agent-host/emulator";
import { LONGEST_DELAY_MILLISECONDS } from "../faults.mjs";

const FAULT_RATE = 0.06;

// All of a host's operations wait for one check of the store. Slow faults there would leave the hosts with little to do.
const when = ({ path }) => path.includes("/items") || path.startsWith("responses");
// A request that is held is applied late. A reply that is held is out of date when it arrives.
const heldReply = { when, after: () => sleep(600) };

const FAULTS = {
  429: [{ status: 429 }, { when, status: 429, retryAfterSeconds: 0.3 }],
  "5xx": [{ status: 500 }, { when, status: 503 }],
  delay: [{ delayMs: 50 }, { when, delayMs: LONGEST_DELAY_MILLISECONDS }, heldReply],
  "lost reply": [{ loseReply: true }, { ...heldReply, loseReply: true }],
};

export async function openEmulated({ token }) {
  const services = await startFoundryServices({ tokens: [token] });
  return {
    envFor: (place) => services.sessionEnv(`session-${place}`, "chaos"),
    callIdFor: services.callIdFor,
    requests: () => services.requests.count + services.tasks.requests.count,
    taskRecords: async () => services.tasks.list().map(({ id }) => id),

    /** Gives a share of the requests a fault, and counts them by kind in `hits`. */
    disturb(seed, hits) {
      const faults = Object.entries(FAULTS).flatMap(([kind, variants]) => {
        hits[kind] = 0;
        return variants.map((fault) => ({ ...fault, before: () => hits[kind]++ }));
      });
      for (const service of [services, services.tasks]) service.faults.random({ seed, rate: FAULT_RATE, faults });
    },

    async refuseWrites(milliseconds) {
      const end = services.faults.inject({ when: ({ method }) => method !== "GET", status: 503, times: Infinity });
      await sleep(milliseconds);
      end();
    },

    calm() {
      for (const service of [services, services.tasks]) service.faults.clear();
    },

    close: services.close,
  };
}
