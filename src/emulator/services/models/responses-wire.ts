import { type Completion, deltasOf } from "./completion.js";

type Event = [type: string, fields: object];

/** The body of a Responses reply. */
export function responseObject(completion: Completion): object {
  const { id, createdAt, model, inputTokens, outputTokens } = completion;
  return {
    id: `resp_${id}`,
    object: "response",
    created_at: createdAt,
    status: "completed",
    model,
    error: null,
    incomplete_details: null,
    output: [...messages(completion), ...functionCalls(completion)],
    usage: {
      input_tokens: inputTokens,
      input_tokens_details: { cached_tokens: 0 },
      output_tokens: outputTokens,
      output_tokens_details: { reasoning_tokens: 0 },
      total_tokens: inputTokens + outputTokens,
    },
  };
}

/** The frames of its stream. */
export function responseEvents(completion: Completion): string[] {
  const response = responseObject(completion);
  const opened = { response: { ...response, status: "in_progress", output: [], usage: null } };
  const said = messages(completion);
  const events: Event[] = [
    ["created", opened],
    ["in_progress", opened],
    ...said.flatMap(messageEvents),
    ...functionCalls(completion).flatMap((call, index) => callEvents(call, said.length + index)),
    ["completed", { response }],
  ];
  return events.map(([name, fields], sequence_number) => {
    const type = `response.${name}`;
    return `event: ${type}\ndata: ${JSON.stringify({ type, sequence_number, ...fields })}\n\n`;
  });
}

function messages({ id, text }: Completion) {
  if (text === undefined) return [];
  const part = { type: "output_text", text, annotations: [], logprobs: [] };
  return [{ type: "message", id: `msg_${id}`, role: "assistant", status: "completed", content: [part] as const }];
}

function functionCalls({ calls }: Completion) {
  return calls.map(({ id, ...call }) => ({
    type: "function_call",
    id: `fc_${id}`,
    call_id: id,
    status: "completed",
    ...call,
  }));
}

function messageEvents(item: ReturnType<typeof messages>[number], output_index: number): Event[] {
  const [part] = item.content;
  const place = { item_id: item.id, output_index, content_index: 0 };
  return [
    ["output_item.added", { output_index, item: { ...item, status: "in_progress", content: [] } }],
    ["content_part.added", { ...place, part: { ...part, text: "" } }],
    ...deltasOf(part.text).map((delta): Event => ["output_text.delta", { ...place, delta, logprobs: [] }]),
    ["output_text.done", { ...place, text: part.text, logprobs: [] }],
    ["content_part.done", { ...place, part }],
    ["output_item.done", { output_index, item }],
  ];
}

function callEvents(item: ReturnType<typeof functionCalls>[number], output_index: number): Event[] {
  const place = { item_id: item.id, output_index };
  return [
    ["output_item.added", { output_index, item: { ...item, status: "in_progress", arguments: "" } }],
    ["function_call_arguments.delta", { ...place, delta: item.arguments }],
    ["function_call_arguments.done", { ...place, name: item.name, arguments: item.arguments }],
    ["output_item.done", { output_index, item }],
  ];
}
