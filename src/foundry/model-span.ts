import { Interruption } from "../host/errors.js";
import { jsonIn, textAt, valueAt } from "../host/fields.js";
import { recorder } from "../telemetry/ambient.js";
import type { Tokens } from "../telemetry/turn-trace.js";
import { watchReply } from "./watch-reply.js";

const MODEL_PATH = /\/openai\/v1\/(responses|chat\/completions)$/;

/** Gives a request to one of the project's models a span, with the tokens that its reply reports. */
export function traceModelCall(url: URL, body: unknown, send: () => Promise<Response>): Promise<Response> {
  if (!recorder || !MODEL_PATH.test(url.pathname)) return send();
  const call = recorder.traceModelCall(
    typeof body === "string" ? textAt(jsonIn(body), "model") : undefined,
    url.hostname,
  );
  function see(json: string): void {
    // Most events of a stream have no usage, and are not parsed.
    if (/"usage"\s*:\s*\{/.test(json)) call.usage = usageIn(jsonIn(json)) ?? call.usage;
  }
  return call
    .run(send)
    .then((response) =>
      watchReply(response, see, (error) => call.end(response.ok ? errorTypeOf(error) : String(response.status))),
    )
    .catch((error) => {
      call.end(errorTypeOf(error));
      throw error;
    });
}

/** Responses and Chat Completions name the counts differently, and a Responses event wraps its response. */
function usageIn(reply: unknown): Tokens | undefined {
  const usage = valueAt(reply, ["usage"]) ?? valueAt(reply, ["response", "usage"]);
  const inputTokens = valueAt(usage, ["input_tokens"]) ?? valueAt(usage, ["prompt_tokens"]);
  const outputTokens = valueAt(usage, ["output_tokens"]) ?? valueAt(usage, ["completion_tokens"]);
  return typeof inputTokens === "number" && typeof outputTokens === "number"
    ? { inputTokens, outputTokens }
    : undefined;
}

/** A reader that stops early is no error, and nor is a turn that was ended from outside. */
function errorTypeOf(error: unknown): string | undefined {
  if (!(error instanceof Error) || error instanceof Interruption) return undefined;
  return error.name === "AbortError" ? undefined : error.name;
}
