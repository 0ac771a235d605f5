import type { ResponseContext } from "./handler.js";
import type { ResponseObject } from "./wire/objects.js";

/** A failure as the caller reads it. */
export interface Explanation {
  error: { code: string; message: string };
  /** The text of a last message. */
  finalMessage?: string;
}

/** What a response says when its handler is not there to say it: before it runs, or after it was lost. */
export interface ResponseStyle {
  /** The metadata that a response starts with. */
  metadata(
    given: Record<string, string>,
    ids: Pick<ResponseContext, "correlationId" | "conversationId" | "firstResponseId">,
  ): Record<string, string>;
  /** A failure that the host has decided on. */
  explain(cause: string, start: ResponseObject): Explanation;
}

export const HANDLER_STYLE: ResponseStyle = {
  metadata: (given) => given,
  explain: (message) => ({ error: { code: "server_error", message } }),
};
