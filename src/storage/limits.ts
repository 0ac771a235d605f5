import { StorageError } from "../foundry/storage-error.js";
import { isJsonObject } from "../host/json.js";
import type { ListOptions, Tags } from "./items.js";

// The service's limits. It does not say what a "character" is, so these count UTF-16 units, the stricter reading.
export const MAX_VALUE_BYTES = 1_048_576;
export const MAX_TAGS = 16;
export const MAX_PAGE_SIZE = 100;
export const DEFAULT_PAGE_SIZE = 20;
export const DEFAULT_TTL_SECONDS = 2_592_000;
export const NEVER_EXPIRES = -1;

// Half of a surrogate pair has no UTF-8 form, so two different keys would become one.
const BROKEN_TEXT = /\p{Surrogate}/u;

export function invalid(param: string, rule: string): StorageError {
  return new StorageError("invalid", `${param} ${rule}.`, { param });
}

function isText(value: unknown, min: number, max: number): value is string {
  return typeof value === "string" && value.length >= min && value.length <= max && !BROKEN_TEXT.test(value);
}

export function checkName(param: "name" | "key", name: unknown): asserts name is string {
  if (!isText(name, 1, 128)) throw invalid(param, "must be well-formed text of 1 to 128 characters");
}

export function checkTtl(param: string, seconds: unknown): asserts seconds is number {
  if (seconds === NEVER_EXPIRES || isWithin(seconds, 1, 2 ** 31 - 1)) return;
  throw invalid(param, "must be a whole number from 1 to 2147483647, or -1 for items that never expire");
}

/** How often a back end removes expired items: once an hour or once a TTL, whichever is shorter. */
export function sweepMilliseconds(ttlSeconds = NEVER_EXPIRES): number {
  return 1000 * (ttlSeconds > 0 ? Math.min(ttlSeconds, 3600) : 3600);
}

export function checkTags(tags: unknown): asserts tags is Tags {
  if (!isJsonObject(tags) || Object.keys(tags).length > MAX_TAGS) {
    throw invalid("tags", `must be an object with at most ${MAX_TAGS} members`);
  }
  for (const [name, value] of Object.entries(tags)) {
    if (!/^[\w.-]{1,64}$/.test(name)) throw invalid("tags", "must have names of 1 to 64 letters, digits, _, . or -");
    if (!isText(value, 0, 256)) throw invalid("tags", "must have well-formed text of up to 256 characters as values");
  }
}

export function checkEtag(ifMatch: unknown): void {
  if (ifMatch === undefined || (typeof ifMatch === "string" && /^[\x21-\x7e]+$/.test(ifMatch))) return;
  throw invalid("ifMatch", `must be an item's etag, or "*"`);
}

export function checkListOptions({ tags = {}, order = "desc", limit = DEFAULT_PAGE_SIZE, after }: ListOptions): void {
  checkTags(tags);
  if (Object.keys(tags).some((name) => /[.-]/.test(name))) {
    throw invalid("tags", "with . or - in their names can be stored, but the service cannot filter by them");
  }
  if (order !== "asc" && order !== "desc") throw invalid("order", 'must be "asc" or "desc"');
  if (!isWithin(limit, 1, MAX_PAGE_SIZE)) throw invalid("limit", `must be a whole number from 1 to ${MAX_PAGE_SIZE}`);
  if (after !== undefined) splitCursor(after);
}

/** A page's `next` has two parts, whose meaning is the back end's. */
export function splitCursor(after: string): [string, string] {
  const [, first, second] = (isText(after, 1, 4096) && /^([\w-]+)\/(.+)$/s.exec(after)) || [];
  if (!first || !second) throw invalid("after", "must be the next of an earlier page");
  return [first, second];
}

function isWithin(value: unknown, min: number, max: number): boolean {
  return typeof value === "number" && Number.isInteger(value) && value >= min && value <= max;
}

/** The value as the JSON text that is stored. */
export function serializeValue(value: unknown): string {
  const json = value instanceof Map || value instanceof Set ? undefined : stringify(value);
  if (!json?.startsWith("{")) throw invalid("value", "must be a JSON object, with no BigInt or cycle in it");
  const bytes = Buffer.byteLength(json);
  if (bytes <= MAX_VALUE_BYTES) return json;
  const message = `value is ${bytes} bytes as JSON, over the limit of ${MAX_VALUE_BYTES} for one item.`;
  throw new StorageError("too_large", message, { param: "value" });
}

/** The engine's own message quotes parts of the value. */
function stringify(value: unknown): string | undefined {
  try {
    return JSON.stringify(value);
  } catch {
    return undefined;
  }
}
