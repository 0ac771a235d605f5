// A streaming chat on the Vercel AI SDK, with a memory of the conversation and a tool.
import { createOpenAI } from "@ai-sdk/openai";
import { foundryOpenAI, serve } from "foundry-agent-host";
import { fromAiSdk } from "foundry-agent-host/ai-sdk";
import { tools } from "./tools.js";

const deployment = process.env.MODEL_DEPLOYMENT?.trim();
if (!deployment) throw new Error("Set MODEL_DEPLOYMENT to the name of a model deployment in your Foundry project.");

const settings = {
  model: createOpenAI(foundryOpenAI())(deployment),
  instructions: "You are a helpful assistant. Keep your answers short.",
  tools,
  // Somebody is waiting, and would rather hear of a failure than sit through retries.
  maxRetries: 0,
};
const description = "Takes a message as text and streams a reply. It remembers the conversation and knows the time.";
await serve(fromAiSdk(settings, { name: "chat", description }));
