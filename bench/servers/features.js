// A durable agent that uses the feature that its input names, so many times, and answers with how many it counted.
import { setTimeout as sleep } from "node:timers/promises";
import { defineAgent, serve } from "foundry-agent-host";

const FILE = Buffer.alloc(50_000, "a,b\n");

async function count(times, work) {
  let counted = 0;
  for (let number = 0; number < times; number++) if (await work(number)) counted++;
  return counted;
}

const FEATURES = {
  nothing: (times) => times,
  history: async (turns, { history }) => (await history({ limit: turns * 2 })).length / 2,
  steps: (times, { step, emit }) => count(times, (number) => step(`step ${number}`, () => emit("word ") ?? true)),
  questions: (times, { ask }) => count(times, async (number) => (await ask(`Question ${number}?`)).startsWith("yes")),
  tools: (times, { emit }) =>
    count(times, (number) => {
      emit({ type: "tool_call", id: `call-${number}`, name: "look", input: { number } });
      return emit({ type: "tool_result", id: `call-${number}`, output: { found: number } }) ?? true;
    }),
  files: (times, { emit }) =>
    count(times, (number) => emit({ type: "file", name: `${number}.csv`, mediaType: "text/csv", bytes: FILE }) ?? true),
  uploads: (_, { files }) => files.filter(({ bytes }) => FILE.equals(bytes)).length,
  async waiting(times, context) {
    await FEATURES.steps(times, context);
    // A file is the output that every protocol shows of a run that has not ended.
    await context.step("show", () =>
      context.emit({ type: "file", name: "waits", mediaType: "text/csv", url: "https://a.test" }),
    );
    return sleep(5000, times, { signal: context.signal });
  },
};

async function run(order, context) {
  const [feature, times] = order.split(" ");
  return `counted ${await FEATURES[feature](Number(times), context)}.`;
}

await serve(
  defineAgent({ name: "features", description: "Uses one feature.", durable: true, fileTypes: ["text/csv"], run }),
);
