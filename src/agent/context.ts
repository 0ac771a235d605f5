import type { RequestContext } from "../host/context.js";
import type { NeedsInput } from "./needs-input.js";

/** A file from the caller. It has `bytes` or a `url`; the host never fetches a URL. */
export interface AgentFile {
  /** The caller's name for it. Do not use it as a path. */
  readonly name?: string;
  /** As the caller declared it, in lower case and without parameters. */
  readonly mediaType: string;
  readonly bytes?: Uint8Array;
  readonly url?: string;
}

/** One side of an earlier turn, in the form that model clients take. */
export interface HistoryMessage {
  role: "user" | "assistant";
  content: string;
}

/** The second argument of `run`: the request context, and what belongs to the turn. */
export interface AgentContext extends RequestContext {
  readonly correlationId: string;
  /** The same in every turn of a conversation. Callers choose it, so it does not tell users apart. */
  readonly conversationId: string;
  /** The files that came with the input and with the answers to it. Only `fileTypes` lets any in. */
  readonly files: readonly AgentFile[];
  /** Set when this turn answers a pause. */
  readonly resumed: { readonly question: string; readonly answer: string } | undefined;
  /** This caller's earlier successful turns in the conversation, oldest first. */
  history(): Promise<HistoryMessage[]>;
  /** Tells a caller who is listening what the agent is doing. It is no part of the result. */
  progress(text: string): void;
  /** Return this to pause until the caller answers. */
  needsInput(question: string): NeedsInput;
}
