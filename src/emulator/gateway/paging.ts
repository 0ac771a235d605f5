import { StorageError } from "../../foundry/storage-error.js";
import { Refusal } from "../refusal.js";
import { pageOf } from "../services/paging.js";
import type { Call } from "./call.js";

/**
 * The page that a call's `limit`, `order`, `after` and `before` ask for.
 *
 * @param entries Oldest first.
 */
export function requestedPage<T>(
  call: Call,
  entries: T[],
  cursorOf: (entry: T) => string,
  order = "desc",
): ReturnType<typeof pageOf<T>> {
  try {
    return pageOf(entries, { order, ...call.req.query() }, cursorOf);
  } catch (error) {
    throw error instanceof StorageError ? new Refusal("bad_request", error.message) : error;
  }
}
