import type { RequestContext } from "../../../host/context.js";
import type { Item, ResponseObject } from "../wire/objects.js";

/**
 * The body of `POST /responses` as it was sent, plus its input in one form.
 *
 * @example
 * responses({ respond: (request) => `${request.instructions ?? "You said:"} ${request.inputText}` });
 */
export interface ResponseRequest {
  /** `input` as a list: each item has a `type`, message content is a list of parts, and references are resolved. */
  readonly inputItems: Item[];
  /** The `input_text` parts of the messages in `inputItems`, joined by newlines. */
  readonly inputText: string;
  readonly input?: string | Record<string, unknown>[] | null;
  readonly model?: string | null;
  readonly instructions?: string | null;
  readonly tools?: Record<string, unknown>[] | null;
  readonly temperature?: number | null;
  readonly top_p?: number | null;
  readonly max_output_tokens?: number | null;
  readonly metadata?: Record<string, string> | null;
  readonly previous_response_id?: string | null;
  readonly stream?: boolean | null;
  readonly background?: boolean | null;
  readonly store?: boolean | null;
  readonly [field: string]: unknown;
}

/**
 * The request context, plus the response's place among the caller's others.
 *
 * @example
 * responses({ respond: async (request, { history }) => `I remember ${(await history()).length} items.` });
 */
export interface ResponseContext extends RequestContext {
  readonly responseId: string;
  /** The request's `conversation`, if it has one. */
  readonly conversationId: string | undefined;
  /** Where the chain of `previous_response_id` began: `responseId`, if this is its first turn. */
  readonly firstResponseId: string;
  /** The URL's query parameters. */
  readonly query: Readonly<Record<string, string>>;
  /** Aborts when shutdown begins. The handler then has `limits.shutdownSeconds` before `signal` aborts. */
  readonly stopping: AbortSignal;
  /** The input and output of this caller's earlier turns, oldest first, without those that failed. */
  history(): Promise<Item[]>;
  /** The turn that `previous_response_id` names, else the conversation's latest that did not fail. */
  previous(): Promise<PreviousTurn | undefined>;
}

/**
 * An earlier response, with what its handler kept.
 *
 * @example
 * const step = Number((await context.previous())?.state ?? 0);
 */
export interface PreviousTurn {
  response: ResponseObject;
  /** What the handler yielded as `state`. */
  state: unknown;
}

/**
 * Text in one piece, or as it is generated.
 *
 * @example
 * const summary: Text = "Looking up the order.";
 */
export type Text = string | AsyncIterable<string>;

/**
 * What a handler yields. Strings in a row are the deltas of one message.
 *
 * @example
 * yield { type: "function_call", name: "get_weather", arguments: { city: "Oslo" } };
 */
export type Output = string | OutputItem | Directive;

/** What becomes an item of the response's `output`. The host gives it its id and status. */
export type OutputItem =
  | { type: "message"; content: Text | object[] }
  | { type: "function_call"; name: string; arguments: Text | object; call_id?: string }
  | { type: "reasoning"; summary: Text | { type: "summary_text"; text: string }[] }
  | { type: `${string}_${"call" | "output" | "request"}` | "mcp_list_tools" | "compaction"; [field: string]: unknown };

/** What is said about the response. Of `paused`, `incomplete`, `rejected` and `failed`, the last one yielded counts. */
export type Directive =
  | {
      type: "usage";
      input_tokens: number;
      output_tokens: number;
      input_tokens_details?: { cached_tokens?: number };
      output_tokens_details?: { reasoning_tokens?: number };
    }
  | { type: "metadata"; metadata: Record<string, string> }
  | { type: "state"; state: unknown }
  | { type: "paused" }
  | { type: "incomplete"; reason?: string }
  | { type: "failed" | "rejected"; code: string; message: string };

export type Reply = Output | Iterable<Output> | AsyncIterable<Output>;

/**
 * Answers one turn. It is usually an async generator, but may return one output or a list, at once or as a promise.
 *
 * @example
 * const respond: Respond = async function* (request) {
 *   yield "You said: ";
 *   yield request.inputText;
 * };
 */
export type Respond = (request: ResponseRequest, context: ResponseContext) => Reply | Promise<Reply>;
