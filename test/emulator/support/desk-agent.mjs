// An agent that streams, pauses, waits, fails and traces, as its message says.
import { once } from "node:events";
import { trace } from "@opentelemetry/api";
import { defineAgent, foundryOpenAI, foundryToolbox, needsInput, serve } from "foundry-agent-host";

const MARKUP = `<img src=x onerror="window.injected=1"><script>window.injected=1</script>`;

function step(name, work) {
  return trace.getTracer("desk").startActiveSpan(name, async (span) => {
    await work?.(span);
    span.end();
  });
}

const agent = defineAgent({
  name: "desk",
  description: `Answers questions. ${MARKUP}`,
  skills: [{ id: "answer", name: MARKUP, description: "Text in, text out.", examples: ["Hello"] }],
  async *run(input, { resumed, signal, log, userId, history }) {
    if (resumed) return yield `You chose ${resumed.answer}.`;
    if (input === "ask") return needsInput("Which queue?");
    if (input === "fail") throw new Error("The queue is on fire.");
    if (input === "count") return yield `Earlier: ${(await history()).length}`;
    if (input === "recall") return yield JSON.stringify(await history());
    if (input === "model") {
      const { baseURL, fetch } = foundryOpenAI();
      const body = JSON.stringify({ model: "m", input });
      return yield await (await fetch(`${baseURL}/responses`, { method: "POST", body })).text();
    }
    if (input === "toolbox") {
      const { url, fetch } = foundryToolbox("tools");
      const params = { protocolVersion: "2025-06-18", capabilities: {}, clientInfo: { name: "desk", version: "1" } };
      const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "initialize", params });
      const headers = { "content-type": "application/json", accept: "application/json, text/event-stream" };
      return yield await (await fetch(url, { method: "POST", body, headers })).text();
    }
    if (input === "wait") {
      yield "Still thinking";
      await once(signal, "abort");
      return log.info("Gave up.");
    }
    await step("look up", () => step(input, (span) => span.setAttribute("input", input)));
    log.info(`Heard ${input}`);
    console.log(`Printed ${input}`);
    yield `Hello, ${userId}. `;
    yield `You said: ${input}`;
  },
});
const cardModifier = (card) => ({ ...card, capabilities: { streaming: process.env.STREAMING !== "off" } });
await serve(agent, { a2a: { cardModifier } });
