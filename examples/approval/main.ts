// A LangGraph.js graph that waits for a person's approval. The answer can come after a restart.
import { randomUUID } from "node:crypto";
import { Command, INTERRUPT, isInterrupted } from "@langchain/langgraph";
import { defineAgent, needsInput, serve } from "foundry-agent-host";
import { z } from "zod";
import { graph } from "./graph.js";

// With one of these left in the environment, LangChain would send every request to LangSmith.
for (const name of Object.keys(process.env)) if (/^LANG(SMITH|CHAIN)_TRACING/.test(name)) delete process.env[name];

const Refund = z.object({ order: z.string().regex(/^[\w-]{1,64}$/), amount: z.number().positive() });
const Outcome = Refund.extend({ id: z.string(), status: z.enum(["refunded", "declined"]) });

const agent = defineAgent({
  name: "refund-approval",
  description: "Takes a refund as JSON with order and amount, asks to approve a large one, and returns its status.",
  input: Refund,
  output: Outcome,
  async run(request, { resumed, signal }) {
    // One conversation can have several open questions, so each request has a thread of its own. Its id starts the
    // question, which the host stores and hands back: a caller cannot put another in its place.
    const id = resumed ? resumed.question.slice(0, resumed.question.indexOf(":")) : randomUUID();
    const input = resumed
      ? new Command<unknown, never, never>({ resume: { answer: resumed.answer } })
      : { id, ...request };
    // With "sync", a step starts only once the one before it is stored.
    const state = await graph.invoke(input, { configurable: { thread_id: id }, durability: "sync", signal });
    if (isInterrupted<string>(state)) return needsInput(`${id}: ${state[INTERRUPT][0]?.value}`);
    return Outcome.parse(state);
  },
});

await serve(agent);
