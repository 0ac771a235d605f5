import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { buildInto } from "./build.mjs";
import { disturbHosts } from "./faults.mjs";
import { startFleet } from "./fleet.mjs";
import { randomFrom } from "./random.mjs";

const USERS = 20;

/**
 * One round: a scenario's load on one fleet and one store, with or without a `guard`. The load lasts until it has made
 * `size` runs and every kind of fault has had its effect, or for `seconds`. It gives the record.
 */
export async function playRound({ scenario, guard, seed, size, seconds, isShort, onCrash }) {
  const directory = mkdtempSync(join(tmpdir(), "agent-host-chaos-"));
  process.on("exit", () => rmSync(directory, { recursive: true, force: true }));
  await buildInto(directory, guard);
  const settings = { ...scenario.settings, ...(isShort && scenario.shortSettings), token: "chaos", directory };
  const record = { settings, calls: [], finalReads: [], faults: [], storageFaults: {}, deaths: {} };
  const store = await scenario.openStore(settings);
  const envFor = (place) => ({
    ...store.envFor(place),
    AGENTSERVER_STATE_ROOT: join(directory, `state-${place}`),
    LOG_LEVEL: "fatal",
  });
  const program = join(directory, "chaos", scenario.program);
  const fleet = await startFleet({ program, settings, envFor, record, onCrash });
  const world = { seed, settings, store, fleet, record, users: usersOf(store) };

  // A host without a guard may be unable to do all that a sound one must, so one pass of faults is enough for it.
  const hasHadFaults = () => record.faults.length >= settings.faults.length;
  const isEnough = () => hasHadFaults() && (guard || isShort || shortfalls(scenario, record).length === 0);
  const giveUpAt = Date.now() + seconds * 1000;
  let isOver = false;
  async function watch() {
    while (Date.now() < giveUpAt && (scenario.sizeOf(record) < size || !isEnough())) await sleep(1000);
    isOver = true;
  }
  store.disturb(seed, record.storageFaults);
  await Promise.all([
    watch().then(store.calm),
    scenario.applyLoad(world, () => isOver),
    disturbHosts(world, randomFrom(`${seed} faults`), () => isOver),
  ]);

  await scenario.takeStock(world);
  record.timersLeft = await timersAtRest(fleet);
  record.storageRequests = store.requests();
  await fleet.close();
  await store.close();
  return record;
}

/** How often each thing happened that a round is meant to bring about. */
export function exercised(scenario, record) {
  const hits = Object.entries(record.storageFaults).map(([kind, count]) => [`Storage faults: ${kind}`, count]);
  return { ...scenario.exercised(record), ...Object.fromEntries(hits) };
}

/** What a round has yet to bring about. With any of these it has proved too little. */
export function shortfalls(scenario, record) {
  return Object.entries(exercised(scenario, record)).flatMap(([name, count]) => (count === 0 ? [name] : []));
}

/** Half of the users are known only by call id, so they look alike to a host and only the store keeps them apart. */
function usersOf(store) {
  return Array.from({ length: USERS }, (_, index) => {
    const name = `user-${index}`;
    const named = index % 2 === 0 ? { "x-agent-user-id": name } : {};
    return { name, headers: () => ({ ...named, "x-agent-foundry-call-id": store.callIdFor(name) }) };
  });
}

/** A host that has nothing to do must have no timer pending. A turn that was cut off may take a moment to notice. */
async function timersAtRest(fleet) {
  const giveUpAt = Date.now() + 10_000;
  let timers = await fleet.timers();
  for (; timers > 0 && Date.now() < giveUpAt; timers = await fleet.timers()) await sleep(200);
  return timers;
}
