// `npm run chaos`. docs/reliability.md describes it.
import { mkdtempSync, writeFileSync } from "node:fs";
import { constants, tmpdir } from "node:os";
import { join } from "node:path";
import { InvalidArgumentError, Option, program } from "commander";
import { check } from "./checker.mjs";
import { exercised, shortfalls } from "./exercise.mjs";
import { GUARDS } from "./guards.mjs";
import { acknowledged } from "./load.mjs";
import { run } from "./run.mjs";
import { sightingsOf } from "./sightings.mjs";

const SHORT_TASKS = 300;
/** For what follows the load: open calls, the final reads and shutdown. */
const WIND_DOWN_SECONDS = 180;

const options = program
  .name("npm run chaos --")
  .option("--seed <number>", "chooses the load and the faults", wholeNumber, 1)
  .option("--tasks <number>", "the least number of tasks", wholeNumber, 5000)
  .option("--seconds <number>", "the longest that the load may last", wholeNumber, 600)
  .addOption(
    new Option("--without <guard>", "remove a guard, and pass only if the checker notices").choices([
      ...Object.keys(GUARDS),
      "each",
    ]),
  )
  .addOption(
    new Option("--short", `${SHORT_TASKS} tasks, and then a run without one guard`).conflicts(["tasks", "without"]),
  )
  .parse()
  .opts();

// Leaving through `exit` is what ends the hosts and removes the copy of the build.
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) {
  process.on(signal, () => process.exit(128 + constants.signals[signal]));
}

const tasks = options.short ? SHORT_TASKS : options.tasks;
const chosen = options.without === "each" ? Object.keys(GUARDS) : [options.without];
for (const without of options.short ? [undefined, "chunks"] : chosen) {
  console.log(`\nSeed ${options.seed}, ${tasks} tasks${without ? `, without: ${GUARDS[without].guard}` : ""}`);
  const startedAt = performance.now();
  const limit = setTimeout(fail, (options.seconds + WIND_DOWN_SECONDS) * 1000, "The run did not end in time.");
  const record = await run({ ...options, tasks, without, onCrash: (error) => fail(error.message) });
  clearTimeout(limit);
  console.log(`${record.finalReads.length} tasks in ${Math.round((performance.now() - startedAt) / 1000)} s`);
  if (without) requireBreach(record, without);
  else requireSound(record);
}
process.exit(0);

function requireSound(record) {
  const states = record.finalReads.flatMap(sightingsOf).map(({ state }) => `Final state ${state}`);
  const figures = {
    "Client calls": record.calls.length,
    "Storage requests": record.storageRequests,
    ...tally(states.sort()),
    ...tally(record.faults.map(({ kind }) => `Faults: ${kind}`).sort()),
    ...exercised(record),
  };
  for (const [name, count] of Object.entries(figures)) console.log(String(count).padStart(8), name);

  const breaches = check(record);
  for (const { invariant, taskId, problem } of breaches.slice(0, 20)) console.log(`${invariant}: ${taskId} ${problem}`);
  if (breaches.length > 0) fail(`${breaches.length} breaches. The record is in ${save(record)}.`);
  if (record.timersLeft > 0) fail(`Idle hosts had ${record.timersLeft} timers pending.`);
  const missing = [...(acknowledged(record) < tasks ? [`${tasks} tasks`] : []), ...shortfalls(record)];
  if (missing.length > 0) fail(`The run exercised too little in ${options.seconds} s. Missing: ${missing.join("; ")}.`);
  console.log("Passed: no invariant was broken.");
}

function requireBreach(record, invariant) {
  const breaches = check(record);
  console.log("Breaches:", tally(breaches.map((breach) => breach.invariant)));
  const example = breaches.find((breach) => breach.invariant === invariant);
  if (!example) fail(`The checker found no breach of "${invariant}".`);
  console.log(`Passed: the checker noticed. Task ${example.taskId}: ${example.problem}`);
}

function tally(names) {
  const counts = {};
  for (const name of names) counts[name] = (counts[name] ?? 0) + 1;
  return counts;
}

function save(record) {
  const path = join(mkdtempSync(join(tmpdir(), "agent-host-chaos-record-")), "record.json");
  writeFileSync(path, JSON.stringify(record));
  return path;
}

function fail(message) {
  console.error(`Failed: ${message}`);
  process.exit(1);
}

function wholeNumber(text) {
  if (!/^\d+$/.test(text)) throw new InvalidArgumentError("It must be a whole number.");
  return Number(text);
}
