import { type Completion, deltasOf } from "./completion.js";

/** The body of a Chat Completions reply. */
export function chatCompletion(completion: Completion): object {
  const calls = toolCalls(completion);
  const content = completion.text ?? null;
  const message = { role: "assistant", content, refusal: null, ...(calls.length > 0 && { tool_calls: calls }) };
  const choice = { index: 0, message, logprobs: null, finish_reason: finishReason(completion) };
  return { ...head(completion, "chat.completion"), choices: [choice], usage: usage(completion) };
}

/** The frames of its stream. As in OpenAI's API, usage comes only if the request asked for it. */
export function chatChunks(completion: Completion, withUsage: boolean): string[] {
  const base = head(completion, "chat.completion.chunk");
  const chunk = (delta: object, finish_reason: string | null = null) => ({
    ...base,
    choices: [{ index: 0, delta, logprobs: null, finish_reason }],
  });
  const chunks = [
    chunk({ role: "assistant", content: completion.text === undefined ? null : "" }),
    ...(completion.text ? deltasOf(completion.text) : []).map((content) => chunk({ content })),
    ...toolCalls(completion).flatMap((call, index) => [
      chunk({ tool_calls: [{ index, ...call, function: { ...call.function, arguments: "" } }] }),
      chunk({ tool_calls: [{ index, function: { arguments: call.function.arguments } }] }),
    ]),
    chunk({}, finishReason(completion)),
    ...(withUsage ? [{ ...base, choices: [], usage: usage(completion) }] : []),
  ];
  return [...chunks.map((data) => JSON.stringify(data)), "[DONE]"].map((data) => `data: ${data}\n\n`);
}

function head({ id, createdAt, model }: Completion, object: string) {
  return { id: `chatcmpl-${id}`, object, created: createdAt, model };
}

function toolCalls({ calls }: Completion) {
  return calls.map(({ id, ...call }) => ({ id, type: "function", function: call }));
}

function finishReason({ calls }: Completion): string {
  return calls.length > 0 ? "tool_calls" : "stop";
}

function usage({ inputTokens, outputTokens }: Completion) {
  return { prompt_tokens: inputTokens, completion_tokens: outputTokens, total_tokens: inputTokens + outputTokens };
}
