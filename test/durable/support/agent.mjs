// The agent that the tests kill, freeze and stop. It notes each thing that it does in FOLDER, where the test reads it.
import { appendFileSync, existsSync, statSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { createHost, defineAgent, serve } from "foundry-agent-host";
import { responses } from "foundry-agent-host/responses";
import * as z from "zod";

const { FOLDER, KIND = "durable", VERSION } = process.env;
const Order = z.object({ job: z.string(), name: z.string(), waitsAt: z.string().optional() });
let poisoned = 0;

// Files have no clock but the machine's. Each byte of this file moves that on by a second.
const { now } = Date;
Date.now = () => now() + statSync(join(FOLDER, "clock")).size * 1000;

/** Notes an event. At the one that the order names, it waits until the test opens the gate, whatever the signal says. */
async function reach({ name, waitsAt }, event, details = {}) {
  appendFileSync(join(FOLDER, "events"), `${JSON.stringify({ name, event, pid: process.pid, ...details })}\n`);
  const isOpen = () => ["gate", `gate ${process.pid}`].some((gate) => existsSync(join(FOLDER, gate)));
  while (event === waitsAt && !isOpen()) await sleep(20);
}

const JOBS = {
  async tenSteps(order, { step, ask, approve, emit }) {
    let total = 0;
    for (let number = 1; number <= 10; number++) {
      if (number === 4)
        total += (await ask("What is the budget?", { schema: z.object({ budget: z.number() }) })).budget;
      if (number === 7 && !(await approve({ name: "buy", input: { total } }))) return;
      emit("(");
      total += await step(`step ${number}`, async ({ key }) => {
        emit({ type: "tool_call", id: `call_${number}`, name: "work", input: { number } });
        emit({ type: "usage", inputTokens: number, outputTokens: 1 });
        emit({ type: "file", name: `${number}.txt`, mediaType: "text/plain", bytes: Buffer.from(`${number}`) });
        emit(` begun ${number}`);
        await reach(order, `step ${number}`, { key });
        emit({ type: "tool_result", id: `call_${number}`, output: number });
        return number;
      });
      emit(") ");
    }
    emit(`Total: ${total}`);
  },

  async threeSteps(order, { step, emit, userId }) {
    await reach(order, "entered", { userId });
    const pids = [];
    for (const name of ["first", "second", "third"]) {
      pids.push(await step(name, () => reach(order, name).then(() => process.pid)));
      emit(`${name} by ${pids.at(-1)}. `);
    }
  },

  /** The branch that starts first finishes last, and then both use one step name. A replay has no such delay. */
  async branches(order, { step }) {
    let finishFast;
    const fastHasFinished = new Promise((resolve) => (finishFast = resolve));
    async function branch(name, before) {
      await step(name, () => reach(order, name).then(before));
      return step("save", () => reach(order, `save ${name}`).then(() => `saved ${name}`));
    }
    const saved = await Promise.all([branch("slow", () => fastHasFinished), branch("fast").finally(finishFast)]);
    await step("last", () => reach(order, "last"));
    return saved.join(", ");
  },

  async askLater(order, { step, ask }) {
    await step("first", () => reach(order, "first"));
    return `You chose ${await ask("Which one?")}.`;
  },

  /** Version 2 has dropped the steps that log. */
  async changing(order, { step }) {
    for (let number = 1; number <= 10; number++) {
      if (VERSION === "1") await step(`log ${number}`, () => {});
      await step(`step ${number}`, () => reach(order, `step ${number}`));
    }
    return `Version ${VERSION}`;
  },

  /** Kills the process once the run of each protocol has come here. */
  async poison(order, { step }) {
    await step("first", () => reach(order, "first"));
    await reach(order, "poison");
    if (++poisoned === 3) process.kill(process.pid, "SIGKILL");
    await new Promise(() => {});
  },
};

const limits = { shutdownSeconds: 0.2 };
if (KIND === "native") {
  async function* respond({ inputText }) {
    await reach(JSON.parse(inputText), "second");
    yield "Done.";
  }
  await createHost({ protocols: [responses({ respond })], limits }).run();
} else {
  const agent = defineAgent({
    name: "worker",
    description: "Does the job that its order names.",
    version: VERSION,
    durable: KIND === "durable",
    input: Order,
    run: (order, context) => JOBS[order.job](order, context),
  });
  await serve(agent, { leaseSeconds: Number(process.env.LEASE_SECONDS ?? 30), limits });
}
