import { sha256 } from "../wire/ids.js";
import type { ResponseObject } from "../wire/objects.js";
import { INCOMPLETE_REASONS, METADATA } from "./foundry-rules.js";
import { HOST_FIELDS_KEY } from "./host-fields.js";
import type { ResponseStore } from "./store.js";

/** What the host's metadata pair holds: the host's fields, and what the service would refuse in its proper place. */
interface HostPair {
  overflow?: { metadata: Record<string, string>; reason: string | undefined };
  /** Stands alone, if the rest is too long for the pair. It is the key of the rest in the state store. */
  overflowKey?: string;
}

/** A response as the service takes it, and the value that must be in the state store first. */
export interface Fitted {
  response: ResponseObject;
  outside?: { key: string; value: string };
  movesMetadata: boolean;
}

/** Moves what Foundry's storage would refuse into the host's pair, and from there to the state store if need be. */
export function fit(whole: ResponseObject): Fitted {
  const { [HOST_FIELDS_KEY]: hostFields = "{}", ...given } = whole.metadata;
  const pairs = Object.entries(given);
  // The host's and the handler's pairs come last, and matter most to those who read the service directly.
  const kept = new Map(pairs.filter(isShort).slice(1 - METADATA.pairs));
  const moved = pairs.filter(([key]) => !kept.has(key));
  const stated = whole.incomplete_details?.reason;
  const reason = stated && !INCOMPLETE_REASONS.includes(stated) ? stated : undefined;
  const overflow = { metadata: Object.fromEntries(moved), reason };
  const value = moved.length > 0 || reason ? JSON.stringify({ ...JSON.parse(hostFields), overflow }) : hostFields;
  // A key that follows from the content lets a write be repeated, and lets racing writers each keep their own.
  const outside = value.length > METADATA.valueLength ? { key: sha256(whole.id + value), value } : undefined;
  kept.set(HOST_FIELDS_KEY, outside ? JSON.stringify({ overflowKey: outside.key }) : value);
  const { error } = whole;
  const fields = {
    ...whole,
    metadata: Object.fromEntries(kept),
    error: error && { code: error.code, message: error.message },
    ...(reason && { incomplete_details: null }),
  };
  // Microsoft's Python host stores no nulls either. They come back when the response is read.
  const response = Object.fromEntries(Object.entries(fields).filter(([, field]) => field !== null));
  return {
    response: response as unknown as ResponseObject,
    ...(outside && { outside }),
    movesMetadata: moved.length > 0,
  };
}

/** The response that `fit` was given, or `undefined` if its part in the state store is gone. */
export async function restore(stored: ResponseObject, store: ResponseStore): Promise<ResponseObject | undefined> {
  const key = overflowKeyOf(stored);
  const value = key ? await store.get(key) : stored.metadata?.[HOST_FIELDS_KEY];
  if (!value) return key ? undefined : stored;
  const { overflow, ...hostFields }: HostPair = JSON.parse(value);
  return {
    ...stored,
    metadata: { ...overflow?.metadata, ...stored.metadata, [HOST_FIELDS_KEY]: JSON.stringify(hostFields) },
    ...(overflow?.reason && { incomplete_details: { reason: overflow.reason } }),
  };
}

/** The key of a stored response's part in the state store, if it has one. */
export function overflowKeyOf(stored: ResponseObject | undefined): string | undefined {
  const pair: HostPair = JSON.parse(stored?.metadata?.[HOST_FIELDS_KEY] ?? "{}");
  return pair.overflowKey;
}

function isShort([key, value]: [string, string]): boolean {
  return key.length <= METADATA.keyLength && value.length <= METADATA.valueLength;
}
