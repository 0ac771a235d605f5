// A streaming chat on the Vercel AI SDK, with a memory of the conversation and a tool.
import { createOpenAI } from "@ai-sdk/openai";
import { APICallError, stepCountIs, streamText } from "ai";
import { AgentError, defineAgent, foundryOpenAI, serve } from "foundry-agent-host";
import { z } from "zod";
import { tools } from "./tools.js";

const REMEMBERED_TURNS = 20;

const deployment = process.env.MODEL_DEPLOYMENT?.trim();
if (!deployment) throw new Error("Set MODEL_DEPLOYMENT to the name of a model deployment in your Foundry project.");
const model = createOpenAI(foundryOpenAI())(deployment);

/** Only an AgentError's words reach the caller. */
function explain(error: unknown): unknown {
  if (!APICallError.isInstance(error) || error.statusCode !== 429) return error;
  return new AgentError("MODEL_BUSY", "The model is busy. Try again shortly.", { status: 429, cause: error });
}

const agent = defineAgent({
  name: "chat",
  description: "Takes a message as text and streams a reply as text. It remembers the conversation and knows the time.",
  input: z.string().min(1).max(20_000),
  async *run(text, { history, progress, signal }) {
    const earlier = (await history()).slice(-2 * REMEMBERED_TURNS);
    const { fullStream } = streamText({
      model,
      system: "You are a helpful assistant. Keep your answers short.",
      messages: [...earlier, { role: "user", content: text }],
      tools,
      stopWhen: stepCountIs(5),
      // The host keeps the conversation, so the model's service need not.
      providerOptions: { openai: { store: false } },
      // A cancel closes the connection to the model.
      abortSignal: signal,
      // Somebody is waiting, and would rather hear of a failure than sit through retries.
      maxRetries: 0,
      // The default prints the error, and the whole conversation with it.
      onError() {},
    });

    let hasSpoken = false;
    // textStream would end without a word when the model fails.
    for await (const part of fullStream) {
      if (part.type === "text-start" && hasSpoken) yield "\n\n";
      if (part.type === "text-delta") {
        hasSpoken = true;
        yield part.text;
      }
      if (part.type === "tool-call") progress(`Calling ${part.toolName}`);
      if (part.type === "error") throw explain(part.error);
      if (part.type === "finish" && part.finishReason !== "stop") {
        throw new AgentError("REPLY_INCOMPLETE", `The model stopped early (${part.finishReason}).`, { status: 502 });
      }
    }
  },
});

await serve(agent);
