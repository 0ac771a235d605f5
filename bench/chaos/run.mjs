import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { startFoundryServices } from "foundry-agent-host/emulator";
import { shortfalls } from "./exercise.mjs";
import { disturbHosts, disturbStorage, LONGEST_DELAY_MILLISECONDS } from "./faults.mjs";
import { startFleet } from "./fleet.mjs";
import { buildInto } from "./guards.mjs";
import { acknowledged, applyLoad, readEveryTask, usersOf } from "./load.mjs";
import { randomFrom } from "./random.mjs";

const settings = { token: "chaos", leaseSeconds: 2, limits: { writeRetrySeconds: 4, shutdownSeconds: 1 } };
// A dead host's last write can be held up, and the service's clock counts whole seconds. One more second is margin.
const lapseMilliseconds = LONGEST_DELAY_MILLISECONDS + (settings.leaseSeconds + 2) * 1000;

/** One run, with or `without` a guard. The load lasts until it has done enough, or for `seconds`. Gives the record. */
export async function run({ seed, tasks, seconds, without, onCrash }) {
  const record = { calls: [], finalReads: [], faults: [], storageFaults: {}, deaths: {}, lapseMilliseconds };
  const directory = mkdtempSync(join(tmpdir(), "agent-host-chaos-"));
  process.on("exit", () => rmSync(directory, { recursive: true, force: true }));
  const program = await buildInto(directory, without);
  const services = await startFoundryServices({ tokens: [settings.token] });
  const env = { ...services.env, FOUNDRY_AGENT_NAME: "chaos", LOG_LEVEL: "fatal" };
  const fleet = await startFleet({ program, settings, env, record, onCrash });
  const world = { seed, settings, services, fleet, record, users: usersOf(services) };

  // A host without a guard may be unable to do all that a sound one must, so one round of faults is enough for it.
  const isEnough = () => (without ? record.faults.length >= 5 : shortfalls(record).length === 0);
  const giveUpAt = Date.now() + seconds * 1000;
  let isOver = false;
  async function watch() {
    while (Date.now() < giveUpAt && (acknowledged(record) < tasks || !isEnough())) await sleep(1000);
    isOver = true;
  }
  disturbStorage(world);
  await Promise.all([
    watch(),
    applyLoad(world, () => isOver),
    disturbHosts(world, randomFrom(`${seed} faults`), () => isOver),
  ]);

  services.faults.clear();
  await readEveryTask(world);
  record.timersLeft = await timersAtRest(fleet);
  record.storageRequests = services.requests.count;
  await fleet.close();
  await services.close();
  return record;
}

/** A host that has nothing to do must have no timer pending. A turn that was cut off may take a moment to notice. */
async function timersAtRest(fleet) {
  const giveUpAt = Date.now() + 10_000;
  while (Date.now() < giveUpAt && (await fleet.timers()) > 0) await sleep(200);
  return fleet.timers();
}
