// The agent that is called. It writes a word at a time, slowly enough to be canceled.
import { setTimeout as sleep } from "node:timers/promises";
import { defineAgent, serve } from "foundry-agent-host";

const writer = defineAgent({
  name: "writer",
  description: "Takes a topic as text, and returns it as a headline.",
  async *run(topic, { signal, userId, log }) {
    log.info({ caller: userId }, "Writing a headline.");
    for (const word of topic.trim().split(/\s+/)) {
      await sleep(100, undefined, { signal });
      yield `${word.toUpperCase()} `;
    }
  },
});

await serve(writer);
