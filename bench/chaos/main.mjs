// `npm run chaos`. docs/reference/reliability.md describes it.
import { fork } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, writeFileSync } from "node:fs";
import { constants, tmpdir } from "node:os";
import { join } from "node:path";
import { InvalidArgumentError, Option, program } from "commander";
import { agents } from "./agents/scenario.mjs";
import { withoutGuard } from "./build.mjs";
import { executor } from "./executor/scenario.mjs";
import { exercised, playRound, shortfalls } from "./round.mjs";

const SCENARIOS = {
  emulated: agents({ store: "emulated", durable: false }),
  "emulated-durable": agents({ store: "emulated", durable: true }),
  postgres: agents({ store: "postgres", durable: false }),
  "postgres-durable": agents({ store: "postgres", durable: true }),
  executor,
};
/** Each guard under a name such as "postgres-durable/steps", in a scenario where it has work to do. */
const GUARDS = Object.fromEntries(
  Object.entries(SCENARIOS).flatMap(([name, { guards }]) =>
    Object.entries(guards).map(([invariant, guard]) => [`${name}/${invariant}`, { name, invariant, guard }]),
  ),
);
const SHORT_SIZE = 100;
const SHORT_GUARD = "emulated-durable/steps";
const UNGUARDED_SIZE = 600;
/** For what follows the load: open calls, the final reads and shutdown. */
const WIND_DOWN_SECONDS = 300;

const options = program
  .name("npm run chaos --")
  .option("--seed <number>", "chooses the load and the faults", wholeNumber, 1)
  .option("--runs <number>", "the least number of runs or tasks in each round", wholeNumber)
  .option("--seconds <number>", "the longest that a round's load may last", wholeNumber, 1800)
  .addOption(new Option("--rounds <names...>", "play only these").choices(Object.keys(SCENARIOS)))
  .addOption(
    new Option("--without <guards...>", "remove each guard in turn, and pass only if the checker notices")
      .choices([...Object.keys(GUARDS), "each"])
      .conflicts("rounds"),
  )
  .option("--short", "play each round briefly, and one more without a guard")
  .parse()
  .opts();

// Leaving through `exit` is what ends the hosts and removes the copies of the build.
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) {
  process.on(signal, () => process.exit(128 + constants.signals[signal]));
}

// A guard that no longer fits the source is found at once, also by a run that does not remove it.
for (const { guard } of Object.values(GUARDS)) withoutGuard(guard);

const verdicts = [];
if (options.without) {
  for (const key of options.without.includes("each") ? Object.keys(GUARDS) : options.without) {
    verdicts.push(await findsBreach(GUARDS[key]));
  }
} else if (options.rounds?.length === 1) verdicts.push(await isSound(options.rounds[0]));
else {
  const rounds = (options.rounds ?? Object.keys(SCENARIOS)).map((name) => ["--rounds", name]);
  if (options.short) rounds.push(["--without", SHORT_GUARD]);
  verdicts.push(...(await Promise.all(rounds.map(passesInOwnProcess))));
}
process.exit(verdicts.every(Boolean) ? 0 : 1);

/** Rounds spend much of their time waiting, so they are played at once. One process could not serve all their stores. */
async function passesInOwnProcess(choice) {
  const { seed, seconds, runs, short } = options;
  const shared = [
    "--seed",
    seed,
    "--seconds",
    seconds,
    ...(runs ? ["--runs", runs] : []),
    ...(short ? ["--short"] : []),
  ];
  const child = fork(process.argv[1], [...shared, ...choice]);
  process.on("exit", () => child.kill());
  const [code] = await once(child, "exit");
  return code === 0;
}

async function play(name, usualSize, guard) {
  const { seed, seconds, short: isShort, runs = isShort ? SHORT_SIZE : usualSize } = options;
  const scenario = SCENARIOS[name];
  const startedAt = performance.now();
  const limit = setTimeout(abandon, (seconds + WIND_DOWN_SECONDS) * 1000, new Error(`${name} did not end in time.`));
  const record = await playRound({ scenario, guard, seed, size: runs, seconds, isShort, onCrash: abandon });
  clearTimeout(limit);
  const [size, took] = [scenario.sizeOf(record), Math.round((performance.now() - startedAt) / 1000)];
  const breaches = scenario.check(record);
  console.log(`\n${name}, seed ${seed}${guard ? `, without "${guard.guard}"` : ""}: ${size} runs in ${took} s`);
  return { scenario, record, isTooSmall: size < runs, breaches };
}

async function isSound(name) {
  const { scenario, record, isTooSmall, breaches } = await play(name, 5000);
  const figures = {
    "Client calls": record.calls.length,
    "Storage requests": record.storageRequests,
    ...tally(scenario.finalStates(record).map((state) => `Final state: ${state}`)),
    ...tally(record.faults.map(({ kind }) => `Faults: ${kind}`)),
    ...exercised(scenario, record),
  };
  for (const [figure, count] of Object.entries(figures)) console.log(String(count).padStart(8), figure);

  for (const { invariant, subject, problem } of breaches.slice(0, 20))
    console.log(`${invariant}: ${subject} ${problem}`);
  if (breaches.length > 0) return failed(`${breaches.length} breaches. The record is in ${save(record)}.`);
  if (record.timersLeft > 0) return failed(`Idle hosts had ${record.timersLeft} timers pending.`);
  const missing = [...(isTooSmall ? ["runs"] : []), ...(options.short ? [] : shortfalls(scenario, record))];
  if (missing.length > 0) return failed(`It did too little in ${options.seconds} s. Missing: ${missing.join("; ")}.`);
  console.log("Passed: no invariant was broken.");
  return true;
}

async function findsBreach({ name, invariant, guard }) {
  const { breaches } = await play(name, UNGUARDED_SIZE, guard);
  console.log("Breaches:", tally(breaches.map((breach) => breach.invariant)));
  const example = breaches.find((breach) => breach.invariant === invariant);
  if (!example) return failed(`The checker found no breach of "${invariant}".`);
  console.log(`Passed: the checker noticed. ${example.subject}: ${example.problem}`);
  return true;
}

function tally(names) {
  const counts = {};
  for (const name of names.toSorted()) counts[name] = (counts[name] ?? 0) + 1;
  return counts;
}

function save(record) {
  const path = join(mkdtempSync(join(tmpdir(), "agent-host-chaos-record-")), "record.json");
  writeFileSync(path, JSON.stringify(record));
  return path;
}

function failed(message) {
  console.error(`Failed: ${message}`);
  return false;
}

function abandon({ message }) {
  failed(message);
  process.exit(1);
}

function wholeNumber(text) {
  if (!/^\d+$/.test(text)) throw new InvalidArgumentError("It must be a whole number.");
  return Number(text);
}
