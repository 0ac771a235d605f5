import type { ResponseObject } from "../wire/objects.js";

/** The metadata key that Microsoft's hosts reserve for what callers must not see or set. */
export const HOST_FIELDS_KEY = "_internal_metadata";

/** What the host stores with a response for itself. One that another host stored has none of it. */
export interface HostFields {
  /** A random name for the run that made the response. Callers can choose a response's id, but not this. */
  run?: string;
  /** The first response of the chain, unless that is this one. */
  first?: string | undefined;
  /** While it runs: when its lease lapses, in milliseconds since 1970. */
  until?: number;
  /** The address of the run's log: 64 hex digits. */
  log?: string | undefined;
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
