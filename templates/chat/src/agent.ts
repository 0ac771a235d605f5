import { createOpenAI } from "@ai-sdk/openai";
import { foundryOpenAI } from "foundry-agent-host";
import { fromAiSdk } from "foundry-agent-host/ai-sdk";
import { tools } from "./tools.js";

// A function, so that a test can start its model after it has imported the agent.
const settings = () => ({
  // azure.yaml makes the deployment and sets the variable.
  model: createOpenAI(foundryOpenAI())(process.env.MODEL_DEPLOYMENT ?? "chat"),
  instructions: "You help the customers of a shop. Keep your answers short.",
  tools,
});

// Other agents choose this one by its card. azure.yaml holds a copy, which `npm run check -- --fix` writes.
export const agent = fromAiSdk(settings, {
  name: "my-agent",
  description: "Takes a customer's message as text and replies as text. It can look up orders.",
  version: "1.0",
  skills: [
    {
      id: "order-status",
      name: "Order status",
      description: "Accepts a question that names an order and says where that order is.",
      tags: ["support"],
      examples: ["Where is order 1001?"],
    },
  ],
});
