// The agent that calls: it hands its topic to the writer, in the same Foundry project.
import { defineAgent, serve } from "foundry-agent-host";
import { callAgent } from "./call-agent.js";

const editor = defineAgent({
  name: "editor",
  description: "Takes a topic as text, and returns the headline that the writer proposes.",
  async run(topic, context) {
    const headline = await callAgent("writer", topic, context);
    return `The writer proposes: ${headline.trim()}`;
  },
});

await serve(editor);
