import type { ResponseObject } from "./wire.js";

/**
 * The metadata key that Microsoft's hosts reserve for what callers must not see or set. Whether Foundry's storage
 * holds it to the limits on a caller's metadata (16 pairs, 512 characters) is unverified.
 */
export const NOTES_KEY = "_internal_metadata";

/** What the host stores with a response for itself. One that another host stored has none of it. */
export interface Notes {
  /** A random name for the run that made the response. Callers can choose a response's id, but not this. */
  run?: string;
  /** The first response of the chain, unless that is this one. */
  first?: string | undefined;
  /** While it runs: when its lease lapses, in milliseconds since 1970. */
  until?: number;
  /** What the handler keeps for the next turn. */
  state?: unknown;
}

export interface NotedResponse {
  response: ResponseObject;
  notes: Notes;
}

export function attachNotes({ response, notes }: NotedResponse): ResponseObject {
  return { ...response, metadata: { ...response.metadata, [NOTES_KEY]: JSON.stringify(notes) } };
}

export function detachNotes(stored: ResponseObject): NotedResponse {
  const { [NOTES_KEY]: notes, ...metadata } = stored.metadata ?? {};
  return { response: { ...stored, metadata }, notes: typeof notes === "string" ? JSON.parse(notes) : {} };
}
