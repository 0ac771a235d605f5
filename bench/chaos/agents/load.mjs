import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { exchange } from "../exchange.mjs";
import { inParallel } from "../parallel.mjs";
import { randomFrom } from "../random.mjs";
import { call, PROTOCOLS } from "./client.mjs";
import { Job } from "./job.mjs";

const READS_AT_ONCE = 16;
const LEAST_AT_ONCE = 6;
const PROMPT_MILLISECONDS = 100;

/** Starts jobs until `isOver()`, and waits for all their calls. */
export async function applyLoad(world, isOver) {
  const endings = [];
  let open = 0;
  async function play(job) {
    open++;
    await job.run();
    open--;
    await job.settled();
  }
  for (let number = 0; !isOver(); ) {
    const hasRoom = open < LEAST_AT_ONCE || (open < world.settings.atOnce && (await isResponsive(world.fleet, number)));
    if (hasRoom) endings.push(...jobsOf(world, number++).map(play));
    else await sleep(PROMPT_MILLISECONDS);
  }
  await Promise.all(endings);
}

/** Load is added only while the machine keeps up. Past that, every lease would lapse and nothing would be tested. */
async function isResponsive(fleet, number) {
  const hosts = fleet.inCondition("up");
  const startedAt = performance.now();
  await exchange(hosts[number % hosts.length].url, { method: "GET", path: "/readiness" }, undefined, () => {});
  return performance.now() - startedAt < PROMPT_MILLISECONDS;
}

/** A job, and sometimes a second one at the same time that could be taken for it. */
function jobsOf(world, number) {
  const random = randomFrom(`${world.seed} job ${number}`);
  const [user, other] = random.shuffled(world.users);
  const protocol = random.pick(Object.keys(PROTOCOLS));
  const brief = { number, protocol, actions: plan(random), isKeyed: random.chance(0.5), thread: `thread-${number}` };
  const job = (name, ...rest) => new Job(world, randomFrom(`${world.seed} job ${number} ${name}`), ...rest);
  // Another user sends the very same bytes, under the same keys and in a session of the same name.
  if (random.chance(0.15)) return [job("first", user, brief), job("second", other, brief)];
  if (random.chance(0.9)) return [job("first", user, brief)];
  // The turns of two plans overlap in one conversation.
  const crowded = { ...brief, isCrowded: true };
  return [
    job("first", user, crowded),
    job("second", user, { ...crowded, number: `${number}b`, actions: plan(random) }),
  ];
}

/** What the agent is to do. A few steps outlast the shutdown deadline. */
function plan(random) {
  const actions = Array.from({ length: random.pick([1, 1, 2, 2, 3, 5]) }, () => ({
    kind: random.pick(["step", "step", "step", "step", "branches", "ask", "approve", "approve"]),
    milliseconds: random.chance(0.04) ? 2500 : random.pick([0, 0, 20, 100, 400]),
  }));
  return random.chance(0.03) ? [...actions, { kind: "fail" }] : actions;
}

/** What the agents have noted so far, in order. */
export function traceOf({ settings }) {
  return readFileSync(join(settings.directory, "trace"), "utf8").split("\n").slice(0, -1);
}

/**
 * Leaves the hosts alone, because a request would resume a run that they must find by themselves. Then it reads every
 * id that a client has learnt.
 */
export async function takeStock({ fleet, store, users, record, settings }) {
  const leaseMilliseconds = settings.leaseSeconds * 1000;
  const giveUpAt = Date.now() + leaseMilliseconds * 10;
  // A run that is not durable may have no record, and is failed by the first reader after its lease.
  if (!settings.durable) await sleep(leaseMilliseconds + 2000);
  do await sleep(500);
  while ((await store.taskRecords()).length > 0 && Date.now() < giveUpAt);
  record.taskRecords = await store.taskRecords();
  record.restedAt = Date.now();

  const hosts = fleet.inCondition("up");
  const known = record.calls.filter(({ seen, isProbe }) => seen.id && !isProbe);
  const unread = [...new Map(known.map((entry) => [`${entry.user} ${entry.seen.id}`, entry])).values()];
  await inParallel(READS_AT_ONCE, async (_, index) => {
    for (let entry = unread.pop(); entry; entry = unread.pop()) {
      const { job, thread, protocol, seen } = entry;
      const [user, host] = [users.find(({ name }) => name === entry.user), hosts[index % hosts.length]];
      const read = { job, thread, protocol, user, host, action: "read", target: seen.id };
      // A host can close a connection that has been idle just as it is used again.
      if ((await call(read, record.finalReads)).ending === "broken") await call(read, record.finalReads);
    }
  });
  record.finalReads = record.finalReads.filter(({ ending }) => ending !== "broken");
  record.trace = traceOf(record).map((line) => JSON.parse(line));
}
