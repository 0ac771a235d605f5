// What an agent said in one turn, in the same form for every protocol. This folder also runs in a browser.
import { jsonIn } from "../host/fields.js";
import type { Failure } from "./failure.js";

/** A2A's states, and two more. */
export type State =
  | "submitted"
  | "working"
  | "input_required"
  | "auth_required"
  | "completed"
  | "rejected"
  | "failed"
  | "canceled"
  /** An invocation that got 202, until its status has been read. */
  | "accepted"
  /** A response that stopped early, for example at its token limit. */
  | "incomplete";

export interface TextPart {
  type: "text" | "reasoning";
  id: string;
  text: string;
}

/** A tool call, which has its `output` once the result has come. */
export interface ToolPart {
  type: "tool";
  id: string;
  name: string;
  input: unknown;
  output?: unknown;
}

/** A file has `base64` or a `url`. */
export interface FilePart {
  type: "file";
  id: string;
  name: string | undefined;
  mediaType: string | undefined;
  base64: string | undefined;
  url: string | undefined;
}

export type Part = TextPart | ToolPart | FilePart;

export interface Usage {
  inputTokens: number;
  outputTokens: number;
}

/** What a paused turn waits for. */
export interface Question {
  text: string;
  /** An answer on Invocations names the question by this. On the other protocols it names the reply's `taskId`. */
  id?: string | undefined;
  /** The JSON Schema of the answer. */
  schema?: unknown;
  /** The tool call to say yes or no to. `itemId` is that of the `mcp_approval_request` on Responses. */
  approval?: { name: string; input: unknown; itemId?: string | undefined } | undefined;
  /** Where the user must sign in. The link is the server's word, so check its scheme before following it. */
  consent?: { link: string; serverLabel: string | undefined } | undefined;
}

/** One turn as far as it has been read. It is plain JSON. */
export interface Reply {
  state: State;
  /** The A2A context or the Responses conversation. */
  contextId?: string | undefined;
  /** The A2A task, the response or the invocation. */
  taskId?: string | undefined;
  /** The output, in order of arrival. It holds neither the question nor an error envelope. */
  parts: Part[];
  /** What the agent last said about its work. */
  progress?: string | undefined;
  usage?: Usage | undefined;
  question?: Question | undefined;
  failure?: Failure | undefined;
}

/** Something new in a reply. What a snapshot repeats is not reported again. */
export type ReplyEvent =
  | { type: "text" | "reasoning"; id: string; text: string }
  | { type: "progress"; text: string }
  | { type: "tool_call" | "tool_result"; tool: ToolPart }
  | { type: "file"; file: FilePart }
  /** Output that was reported earlier no longer counts. */
  | { type: "withdrawn" };

export function isRunning(state: string | undefined): boolean {
  return state === "submitted" || state === "working";
}

export function isPaused(state: string | undefined): boolean {
  return state === "input_required" || state === "auth_required";
}

/** The texts of the answer, one for each message or artifact. */
export function textsOf({ parts }: Reply): string[] {
  return parts.flatMap((part) => (part.type === "text" && part.text ? part.text : []));
}

/** A tool's input or output, which Responses sends as JSON text. */
export function decoded(value: unknown): unknown {
  const parsed = typeof value === "string" ? jsonIn(value) : undefined;
  return parsed === undefined ? value : parsed;
}
