import { Refusal } from "../refusal.js";

const SESSION_ID = /^[\w-]{8,128}$/;

/** The session id that a caller sent, if it sent one. Throws for one that Foundry is reported to refuse. */
export function namedSession(sent: unknown): string | undefined {
  if (sent === undefined || sent === null || sent === "") return undefined;
  if (typeof sent === "string" && SESSION_ID.test(sent)) return sent;
  throw new Refusal("invalid_session_id", "A session id has 8 to 128 letters, digits, hyphens and underscores.");
}
