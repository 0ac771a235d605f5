// One host process, with one agent on all three protocols. Its input is a plan: { job, actions }.
import { randomUUID } from "node:crypto";
import { openSync, writeSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { AgentError, defineAgent, serve } from "foundry-agent-host";
import { hostOptions, reportToFleet, settings } from "../member.mjs";

// All hosts append to one file and wait for the write, so its lines are in order and outlive a SIGKILL.
const trace = openSync(join(settings.directory, "trace"), "a");
const nonce = () => randomUUID().slice(0, 8);

async function run(input, { runId, correlationId, step, ask, approve, emit }) {
  const attempt = nonce();
  const run = `run-${runId}`;
  const note = (event, fields) =>
    writeSync(trace, `${JSON.stringify({ event, run, attempt, at: Date.now(), ...fields })}\n`);
  // An answer that finds no question is new input.
  const { job, actions = [] } = input.startsWith("{") ? JSON.parse(input) : {};
  note("entered", { job, input, turn: correlationId });

  /** Each execution has a value of its own, so a second one shows. */
  async function takeStep(name, label, milliseconds) {
    const value = await step(name, async ({ signal, key }) => {
      note("began", { label, key });
      await sleep(milliseconds, undefined, { signal });
      return `${label}-${nonce()}`;
    });
    note("finished", { label, value });
    return value;
  }

  async function putQuestion(label, pose) {
    note("asked", { label });
    const value = await pose();
    note("answered", { label, value });
    return value;
  }

  const ACTIONS = {
    step: (label, { milliseconds }) => takeStep("work", label, milliseconds),
    // The branches finish in another order than they start in.
    async branches(label, { milliseconds }) {
      const branch = async (side, wait) => {
        const first = await takeStep(`${label}${side}`, `${label}${side}1`, wait);
        return `${first}+${await takeStep(`${label}${side}`, `${label}${side}2`, 0)}`;
      };
      return (await Promise.all([branch("x", milliseconds), branch("y", 0)])).join("+");
    },
    ask: (label) => putQuestion(label, () => ask(`What is ${label} of ${run}?`)),
    approve: (label) =>
      putQuestion(label, async () => ((await approve({ name: "act", input: `${label} of ${run}` })) ? "yes" : "no")),
    fail() {
      note("ended");
      throw new AgentError("PLANNED", `${run} was told to fail.`);
    },
  };
  for (const [index, action] of actions.entries()) {
    const label = `a${index}`;
    emit(`${label}=${await ACTIONS[action.kind](label, action)};`);
  }
  emit(`end of ${run}`);
  note("ended");
}

const { durable, leaseSeconds } = settings;
const agent = defineAgent({
  name: "chaos",
  description: "Takes the steps and asks the questions of a plan.",
  durable,
  run,
});
const host = await serve(agent, { ...hostOptions, leaseSeconds, audit: () => {} });
reportToFleet(host.address);
