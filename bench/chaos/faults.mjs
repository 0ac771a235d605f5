import { setTimeout as sleep } from "node:timers/promises";

const STORAGE_FAULT_RATE = 0.06;
export const LONGEST_DELAY_MILLISECONDS = 1200;

// All of a host's operations wait for one check of the store. Slow faults there would leave the hosts with little to do.
const when = ({ path }) => path.includes("/items");
// A request that is held is applied late. A reply that is held is out of date when it arrives.
const heldReply = { when, after: () => sleep(600) };

const STORAGE_FAULTS = {
  429: [{ status: 429 }, { when, status: 429, retryAfterSeconds: 0.3 }],
  "5xx": [{ status: 500 }, { when, status: 503 }],
  delay: [{ delayMs: 50 }, { when, delayMs: LONGEST_DELAY_MILLISECONDS }, heldReply],
  "lost reply": [{ loseReply: true }, { ...heldReply, loseReply: true }],
};

/** Gives a share of the storage requests a fault, and counts them in the record. */
export function disturbStorage({ services, record, seed }) {
  const faults = Object.entries(STORAGE_FAULTS).flatMap(([kind, variants]) => {
    record.storageFaults[kind] = 0;
    return variants.map((fault) => ({ ...fault, before: () => record.storageFaults[kind]++ }));
  });
  services.faults.random({ seed, rate: STORAGE_FAULT_RATE, faults });
}

/** Deals out rounds of faults, each kind once a round, until `isOver()`. It resolves when all hosts are up again. */
export async function disturbHosts({ fleet, services, record, settings }, random, isOver) {
  const lease = settings.leaseSeconds * 1000;
  const kinds = {
    SIGKILL: (host) => fleet.replace(host, "SIGKILL"),
    SIGTERM: (host) => fleet.replace(host, "SIGTERM"),
    "short freeze": (host) => fleet.freeze(host, lease / 4),
    "long freeze": (host) => fleet.freeze(host, lease + 3000),
    // Longer than one storage call keeps trying.
    async outage() {
      const end = services.faults.inject({ when: ({ method }) => method !== "GET", status: 503, times: Infinity });
      await sleep(1800);
      end();
    },
  };
  const begun = [];
  const round = [];
  while (!isOver()) {
    await sleep(random.between(1500, 2500));
    const up = fleet.inCondition("up");
    // One host always stays up.
    if (up.length < 2) continue;
    if (round.length === 0) round.push(...random.shuffled(Object.keys(kinds)));
    const [kind, host] = [round.pop(), random.pick(up)];
    record.faults.push({ kind, host: host.name, at: Date.now() });
    begun.push(kinds[kind](host));
  }
  await Promise.all(begun);
}
