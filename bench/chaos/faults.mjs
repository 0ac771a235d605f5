import { setTimeout as sleep } from "node:timers/promises";

/** The longest that a store holds up a request. */
export const LONGEST_DELAY_MILLISECONDS = 1200;

/** What can happen to a host, or to all of them. `lease` is in milliseconds. */
const FAULTS = {
  SIGKILL: ({ fleet, host }) => fleet.replace(host, "SIGKILL"),
  SIGTERM: ({ fleet, host }) => fleet.replace(host, "SIGTERM"),
  "short freeze": ({ fleet, host, lease }) => fleet.freeze(host, lease / 4),
  "long freeze": ({ fleet, host, lease }) => fleet.freeze(host, lease + 3000),
  // Longer than one storage call keeps trying.
  outage: ({ store }) => store.refuseWrites(1800),
  "long outage": ({ store, lease }) => store.refuseWrites(lease + 1000),
};

/** Deals out the scenario's faults, each kind once in a pass, until `isOver()`. It resolves when all hosts are up again. */
export async function disturbHosts({ fleet, store, record, settings }, random, isOver) {
  const begun = [];
  const pass = [];
  while (!isOver()) {
    await sleep(random.between(1500, 2500));
    // On a slow machine the faults keep pace with the work, so that some of it still gets done.
    if (record.calls.length < record.faults.length * settings.callsPerFault) continue;
    const up = fleet.inCondition("up");
    // One host always stays up.
    if (up.length < 2 || isOver()) continue;
    if (pass.length === 0) pass.push(...random.shuffled(settings.faults));
    const [kind, host] = [pass.pop(), random.pick(up)];
    record.faults.push({ kind, host: host.name, at: Date.now() });
    begun.push(FAULTS[kind]({ fleet, store, host, lease: settings.leaseSeconds * 1000 }));
  }
  await Promise.all(begun);
}
