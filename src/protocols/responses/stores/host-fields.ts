import type { ResponseObject } from "../wire/objects.js";

/** The metadata key that Microsoft's hosts reserve for what callers must not see or set. */
export const HOST_FIELDS_KEY = "_internal_metadata";

/** What the host stores with a response for itself. One that another host stored has none of it. */
export interface HostFields {
  /** A random name for the run that made the response. Callers can choose a response's id, but not this. */
  run?: string;
  /** The first response of the chain, unless that is this one. */
  first?: string | undefined;
  /** While it runs and has no log: when its lease lapses, in milliseconds since 1970. */
  lapsesAt?: number;
  /** The same for a response of release 0.1, which renewed it. */
  until?: number;
  /** The address of the run's log. An ended response has it only if there is a log. */
  log?: string | undefined;
  /** The id of the question that the response asks, or has left open. */
  question?: string | undefined;
  /** The output is in the log only. */
  isOutline?: boolean;
  /** Which of the run's turns the response is. */
  turn?: number | undefined;
  /** What the handler keeps for the next turn. */
  state?: unknown;
}

export interface StoredResponse {
  response: ResponseObject;
  hostFields: HostFields;
}

export function withHostFields({ response, hostFields }: StoredResponse): ResponseObject {
  return { ...response, metadata: { ...response.metadata, [HOST_FIELDS_KEY]: JSON.stringify(hostFields) } };
}

export function splitHostFields(stored: ResponseObject): StoredResponse {
  const { [HOST_FIELDS_KEY]: hostFields, ...metadata } = stored.metadata ?? {};
  return {
    response: { ...stored, metadata },
    hostFields: typeof hostFields === "string" ? JSON.parse(hostFields) : {},
  };
}
