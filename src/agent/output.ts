import { mediaType as normalType } from "../host/http/headers.js";
import { toJsonText } from "./input/json-value.js";

/** A tool that the agent calls itself. Give its result the same `id`. */
export interface ToolCall {
  type: "tool_call";
  id: string;
  name: string;
  /** A JSON value. */
  input: unknown;
  /** `true` keeps it from callers and from history. It still gets its span. */
  hidden?: boolean | undefined;
}

/** What the tool call with this `id` gave. */
export interface ToolResult {
  type: "tool_result";
  id: string;
  /** A JSON value. */
  output: unknown;
  /** `true` keeps it from callers and from history. It still gets its span. */
  hidden?: boolean | undefined;
}

/** The tokens of one model call. The host adds them up. */
export interface Usage {
  type: "usage";
  inputTokens: number;
  outputTokens: number;
  model?: string | undefined;
}

/** A piece of the model's reasoning. It is no part of the result. */
export interface Reasoning {
  type: "reasoning";
  text: string;
}

/** A file for the caller, as `bytes` or as a `url`. */
export type FileOutput = { type: "file"; name: string; mediaType: string } & (
  | { bytes: Uint8Array; url?: undefined }
  | { url: string; bytes?: undefined }
);

/**
 * What an agent can `emit` or `yield`. A string is a piece of its text.
 *
 * @example
 * emit({ type: "file", name: "data.csv", mediaType: "text/csv", bytes: Buffer.from("a,b") });
 */
export type AgentOutput = string | ToolCall | ToolResult | Usage | Reasoning | FileOutput;

export type StoredFile = { type: "file"; name: string; mediaType: string; base64?: string; url?: string };

/** Output as a run's log holds it. */
export type StoredOutput =
  | Exclude<AgentOutput, FileOutput>
  | StoredFile
  | { type: "progress"; text: string }
  /** Text that callers get only once the output schema has checked all of it. */
  | { type: "draft"; text: string }
  /** For `recall()`. No caller sees it. */
  | { type: "memory"; value: unknown };

/** A checked copy, so that later changes to the object stay out. Agents in JavaScript get no help from the types. */
export function storedOutput(output: AgentOutput): StoredOutput {
  if (typeof output === "string") return output;
  const fields: Record<string, unknown> = Object(output);
  const wrong = (field: string, rule: string) => new TypeError(`The ${field} of a ${output.type} must be ${rule}.`);
  function text(field: string, mayBeEmpty = false): string {
    const value = fields[field];
    if (typeof value === "string" && (value || mayBeEmpty)) return value;
    throw wrong(field, mayBeEmpty ? "text" : "text that is not empty");
  }
  function count(field: string): number {
    const value = fields[field];
    if (Number.isSafeInteger(value) && (value as number) >= 0) return value as number;
    throw wrong(field, "a whole number");
  }
  function json(field: string): unknown {
    if (!(field in fields)) throw wrong(field, "a JSON value");
    return copyJson(fields[field], `The ${field} of a ${(output as ToolCall).type}`) ?? null;
  }
  const hidden = fields.hidden ? { hidden: true } : undefined;
  switch (output?.type) {
    case "tool_call":
      return { type: "tool_call", id: text("id"), name: text("name"), input: json("input"), ...hidden };
    case "tool_result":
      return { type: "tool_result", id: text("id"), output: json("output"), ...hidden };
    case "usage": {
      const tokens = { inputTokens: count("inputTokens"), outputTokens: count("outputTokens") };
      return { type: "usage", ...tokens, ...(output.model !== undefined && { model: text("model", true) }) };
    }
    case "reasoning":
      return { type: "reasoning", text: text("text", true) };
    case "file": {
      const { bytes, url } = output;
      const file = { type: "file" as const, name: text("name"), mediaType: normalType(text("mediaType")) };
      if (bytes instanceof Uint8Array && url === undefined) return { ...file, base64: base64Of(bytes) };
      if (bytes === undefined && URL.canParse(url ?? "")) return { ...file, url: text("url") };
      throw wrong("content", "either bytes, as a Uint8Array, or an absolute url");
    }
    default:
      throw new TypeError("An agent must yield text, or a tool_call, tool_result, usage, reasoning or file.");
  }
}

/** The value as JSON gives it back. */
export function copyJson(value: unknown, what: string): unknown {
  return value === undefined ? undefined : JSON.parse(toJsonText(value, what));
}

export function base64Of({ buffer, byteOffset, byteLength }: Uint8Array): string {
  return Buffer.from(buffer, byteOffset, byteLength).toString("base64");
}

/** What it counts for against `limits.outputBytes`. */
export function sizeOf(output: StoredOutput): number {
  if (typeof output === "string") return Buffer.byteLength(output);
  if ("text" in output) return Buffer.byteLength(output.text);
  if (output.type === "file" && output.base64 !== undefined) return Buffer.byteLength(output.base64, "base64");
  return Buffer.byteLength(JSON.stringify(output));
}

export function ofType<Type extends Exclude<StoredOutput, string>["type"]>(
  outputs: StoredOutput[],
  type: Type,
): Extract<StoredOutput, { type: Type }>[] {
  return outputs.filter((output) => typeof output !== "string" && output.type === type) as never;
}

export function textIn(outputs: StoredOutput[]): string {
  return outputs.filter((output) => typeof output === "string").join("");
}

/** The tokens of several model calls. */
export interface TotalUsage {
  inputTokens: number;
  outputTokens: number;
}

export function usageIn(outputs: StoredOutput[]): TotalUsage | undefined {
  const calls = ofType(outputs, "usage");
  const sum = (field: keyof TotalUsage) => calls.reduce((total, call) => total + call[field], 0);
  return calls.length > 0 ? { inputTokens: sum("inputTokens"), outputTokens: sum("outputTokens") } : undefined;
}
