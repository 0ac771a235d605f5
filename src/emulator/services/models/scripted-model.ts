import { randomUUID } from "node:crypto";
import { ConfigError } from "../../../host/errors.js";
import { errorReply } from "../replies.js";
import { chatChunks, chatCompletion } from "./chat-wire.js";
import type { Completion } from "./completion.js";
import { responseEvents, responseObject } from "./responses-wire.js";
import type { ModelServer } from "./upstream.js";

/** A call that the model asks for. `input` is its arguments. */
export interface ScriptedToolCall {
  name: string;
  input?: unknown;
}

/** What the model says, the tool that it calls (a list calls several at once), or the HTTP status that it fails with. */
export type ScriptedReply = { text: string } | { toolCall: ScriptedToolCall | ScriptedToolCall[] } | { status: number };

/** A value for the option `models`. */
export interface ScriptedModel extends ModelServer {
  /** The bodies that it got, oldest first. */
  // biome-ignore lint/suspicious/noExplicitAny: tests read into these freely, as into what JSON.parse gives.
  readonly requests: any[];
}

/**
 * A model for tests, which serves Responses and Chat Completions, streamed or not. Each reply is used once, in order.
 * Clients retry a 429 or a 5xx, and each retry takes a reply too. After the last one it answers 400.
 *
 * @example
 * const models = scriptedModel([{ toolCall: { name: "weather", input: { city: "Oslo" } } }, { text: "It rains." }]);
 * const emulator = await startEmulator({ models });
 */
export function scriptedModel(replies: readonly ScriptedReply[]): ScriptedModel {
  if (!Array.isArray(replies) || !replies.every(isReply)) {
    throw new ConfigError(
      "scriptedModel() takes a list of { text }, { toolCall: { name, input } } and { status }, with a status from 400 to 599.",
    );
  }
  const requests: ScriptedModel["requests"] = [];
  let used = 0;
  return {
    requests,
    async fetch(request) {
      const route = `${request.method} ${new URL(request.url).pathname}`;
      const isChat = route === "POST /chat/completions";
      if (!isChat && route !== "POST /responses") return errorReply(404, `The scripted model has no ${route}.`);
      const text = await request.text();
      const body = JSON.parse(text);
      requests.push(body);
      const reply = replies[used++];
      if (!reply) return errorReply(400, `The scripted model has used all of its ${replies.length} replies.`);
      if ("status" in reply) return failure(reply.status);

      const completion = completionOf(reply, used, body.model, text);
      if (!body.stream) return Response.json(isChat ? chatCompletion(completion) : responseObject(completion));
      const frames = isChat ? chatChunks(completion, body.stream_options?.include_usage) : responseEvents(completion);
      return new Response(frames.join(""), { headers: { "content-type": "text/event-stream" } });
    },
  };
}

function isReply(reply: unknown): boolean {
  const { text, toolCall, status } = Object(reply);
  if (status !== undefined) return Number.isInteger(status) && status >= 400 && status <= 599;
  return toolCall ? [toolCall].flat().every((call) => typeof call?.name === "string") : typeof text === "string";
}

function failure(status: number): Response {
  const response = errorReply(status, `The scripted model fails with ${status}.`);
  // A client that retries need not slow the test down.
  response.headers.set("retry-after-ms", "1");
  return response;
}

function completionOf(reply: ScriptedReply, used: number, model: string, prompt: string): Completion {
  // Frameworks merge what shares an id, and a conversation may hold the replies of an earlier script.
  const earlier = [...prompt.matchAll(/"call_(\d+)_\d+"/g)];
  const number = earlier.reduce((next, [, taken]) => Math.max(next, Number(taken) + 1), used);
  const text = "text" in reply ? reply.text : undefined;
  const calls = ("toolCall" in reply ? [reply.toolCall].flat() : []).map(({ name, input = {} }, index) => ({
    id: `call_${number}_${index}`,
    name,
    arguments: JSON.stringify(input),
  }));
  const output = (text ?? "") + calls.map((call) => call.arguments).join("");
  const createdAt = Math.floor(Date.now() / 1000);
  return {
    id: randomUUID(),
    model,
    createdAt,
    text,
    calls,
    inputTokens: tokensIn(prompt),
    outputTokens: tokensIn(output),
  };
}

/** The usual rule of thumb. */
function tokensIn(text: string): number {
  return Math.ceil(text.length / 4);
}
