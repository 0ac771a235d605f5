// A task as an item of the state store, in the format of Python's `FoundryTaskStore`.
import type { Task } from "@a2a-js/sdk";
import { StorageError } from "../../../../foundry/storage-error.js";
import type { Item, ItemInfo, Tags } from "../../../../storage/items.js";
import { MAX_VALUE_BYTES } from "../../../../storage/limits.js";
import { isTerminal } from "../../task/states.js";
import { TaskTooLarge } from "../versioned.js";
import { decodeTask } from "./decode.js";
import { encodeTask } from "./encode.js";
import { CONTEXT_TAG, contextTag, keyOf, OWNER_TAG } from "./keys.js";
import { TooDeep } from "./struct.js";

const LIST_TAG = "a2a_list";
const MAX_TAG_LENGTH = 256;
/** Base64 makes four characters of three bytes. */
const MAX_TASK_BYTES = Math.floor((MAX_VALUE_BYTES - '{"task":""}'.length) / 4) * 3;
const FINAL_STATUS_BYTES = 4096;

/** Throws `TaskTooLarge`. */
export function itemValue(task: Task): { task: string } {
  const bytes = encode(task);
  // A final status names the task and its context, and its message goes into the history as well.
  const room = isTerminal(task.status) ? 0 : FINAL_STATUS_BYTES + 2 * Buffer.byteLength(task.id + task.contextId);
  if (bytes.length + room <= MAX_TASK_BYTES) return { task: bytes.toString("base64") };
  throw new TaskTooLarge(
    `The task needs ${bytes.length + room} bytes, over the limit of ${MAX_TASK_BYTES} that fit into a 1 MB item of the state store. Send large content as a URL part.`,
  );
}

export function itemTags({ id, contextId, status }: Task, owner: string): Tags {
  const outline = { id, contextId, status: status && { ...status, message: undefined } };
  const summary = encode({ ...outline, artifacts: [], history: [], metadata: undefined }).toString("base64");
  const tags = { [OWNER_TAG]: owner, [CONTEXT_TAG]: contextTag(owner, contextId) };
  return summary.length <= MAX_TAG_LENGTH ? { ...tags, [LIST_TAG]: summary } : tags;
}

/** Throws an `unreadable` error for an item that does not hold the task that its key names. */
export function taskOf({ key, value }: Item, owner: string): Task {
  return decode(value.task, key, owner);
}

/** The ids, state and time of a listed task, unless its tag is missing or damaged. */
export function outlineOf({ key, tags }: ItemInfo, owner: string): Task | undefined {
  try {
    return decode(tags[LIST_TAG], key, owner);
  } catch {
    return undefined;
  }
}

function encode(task: Task): Buffer {
  try {
    return Buffer.from(encodeTask(task));
  } catch (error) {
    throw error instanceof TooDeep ? new TaskTooLarge(error.message) : error;
  }
}

function decode(text: unknown, key: string, owner: string): Task {
  try {
    const bytes = Buffer.from(typeof text === "string" ? text : "", "base64");
    // Node skips what is not base64.
    if (bytes.toString("base64") !== text) throw new TypeError("Its task is not base64 text.");
    const task = decodeTask(bytes);
    if (keyOf(owner, task.id) !== key) throw new TypeError("Its key is that of another task.");
    return task;
  } catch (cause) {
    throw new StorageError("unreadable", "A stored task is damaged, or was written in another format.", { cause });
  }
}
