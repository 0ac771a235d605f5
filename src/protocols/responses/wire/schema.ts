import * as v from "valibot";
import { isJsonObject } from "../../../host/json.js";
import { Refusal } from "./errors.js";

const text = v.string("expected a string");
const flag = v.nullish(v.boolean("expected a boolean"));
const anyObject = v.custom<Record<string, unknown>>(isJsonObject, "expected an object");

function between(min: number, max: number) {
  const message = `expected a number from ${min} to ${max}`;
  return v.nullish(v.pipe(v.number(message), v.minValue(min, message), v.maxValue(max, message)));
}

function count(max = Number.MAX_SAFE_INTEGER) {
  const message = `expected a whole number from 0 to ${max}`;
  return v.nullish(v.pipe(v.number(message), v.integer(message), v.minValue(0, message), v.maxValue(max, message)));
}

function fields<T extends v.ObjectEntries>(entries: T) {
  return v.pipe(anyObject, v.looseObject(entries, "this field is required"));
}

/** Unlike a union, this reports a fault inside the other form at its own path. */
function textOr<T extends v.GenericSchema>(other: T) {
  return v.lazy((value) => (typeof value === "string" ? text : other));
}

/** An object that is checked by its `type`. Types that are not listed pass, as the protocol keeps gaining new ones. */
function byType(schemas: Record<string, v.GenericSchema>, typeIfAbsent = "") {
  const known = new Map<unknown, v.GenericSchema>(Object.entries(schemas));
  const other = fields({ type: text });
  return v.lazy((value) => known.get(isJsonObject(value) ? (value.type ?? typeIfAbsent) : "") ?? other);
}

const textPart = fields({ text });
const parts = v.array(
  byType({ input_text: textPart, output_text: textPart, text: textPart }),
  "expected a string or a list of parts",
);
const role = v.picklist(["user", "assistant", "system", "developer"], "expected user, assistant, system or developer");
const reference = fields({ id: text });
const message = fields({ role, content: textOr(parts) });

/** OpenAI's API lets a reference leave out its type, as a message can. */
export function isBareReference(item: unknown): boolean {
  return isJsonObject(item) && "id" in item && !item.type && !("role" in item) && !("content" in item);
}

// As an item of an unknown type, such a part would reach neither the input's text nor storage.
const strayPart = v.never("expected an item, but this is a part, which belongs in a message's content");
const PART_TYPES = ["text", "input_text", "output_text", "input_image", "input_file", "input_audio"];

const typedItem = byType(
  {
    ...Object.fromEntries(PART_TYPES.map((type) => [type, strayPart])),
    message,
    item_reference: reference,
    function_call: fields({ call_id: text, name: text, arguments: text }),
    function_call_output: fields({ call_id: text, output: textOr(parts) }),
  },
  "message",
);
const item = v.lazy((value) => (isBareReference(value) ? reference : typedItem));

// These two go into headers, URLs and log lines.
const conversationId = v.pipe(text, v.regex(/^[^\p{Cc}\p{Cs}]{0,256}$/u, "expected at most 256 printable characters"));
const sessionId = v.pipe(text, v.trim(), v.regex(/^[ -~]{0,256}$/, "expected at most 256 printable ASCII characters"));

const CreateBody = fields({
  input: v.nullish(textOr(v.array(item, "expected a string or a list of items"))),
  model: v.nullish(v.pipe(text, v.trim())),
  store: flag,
  background: flag,
  stream: flag,
  stream_options: v.nullish(anyObject),
  previous_response_id: v.nullish(text),
  conversation: v.nullish(v.lazy((value) => (isJsonObject(value) ? fields({ id: conversationId }) : conversationId))),
  agent_session_id: v.nullish(sessionId),
  metadata: v.nullish(anyObject),
  instructions: v.nullish(text),
  tools: v.nullish(v.array(fields({ type: text }), "expected a list")),
  tool_choice: v.nullish(textOr(anyObject)),
  parallel_tool_calls: flag,
  temperature: between(0, 2),
  top_p: between(0, 1),
  max_output_tokens: count(),
  max_tool_calls: count(),
  top_logprobs: count(20),
  presence_penalty: between(-2, 2),
  frequency_penalty: between(-2, 2),
  truncation: v.nullish(v.picklist(["auto", "disabled"], "expected auto or disabled")),
  service_tier: v.nullish(text),
  safety_identifier: v.nullish(text),
  prompt_cache_key: v.nullish(text),
  include: v.nullish(v.array(text, "expected a list")),
  reasoning: v.nullish(anyObject),
  text: v.nullish(fields({ format: v.nullish(fields({ type: text })), verbosity: v.nullish(text) })),
});

export type CreateBody = v.InferOutput<typeof CreateBody>;

export function schemaViolation(param: string, message: string): Refusal {
  const details = [{ type: "invalid_request_error", code: "invalid_value", message, param }];
  return new Refusal({ code: "invalid_request", message: "request body failed schema validation", details });
}

/** Stops at the first fault, so that a large bad body costs no more than a good one. */
export function checkSchema(body: unknown): CreateBody {
  const result = v.safeParse(CreateBody, body, { abortEarly: true });
  if (result.success) return result.output;
  const [{ path = [], message }] = result.issues;
  const steps = path.map(({ key }) => (typeof key === "number" ? `[${key}]` : `.${key}`));
  throw schemaViolation(`$${steps.join("")}`, message);
}
