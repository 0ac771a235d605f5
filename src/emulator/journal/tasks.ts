import { BinaryReader } from "@bufbuild/protobuf/wire";
import { textAt } from "../../host/fields.js";
import { type CallView, isOpen, type TaskView } from "../../inspector/view.js";
import { Recent, shorten } from "../recent.js";

const TASKS = 200;
const ID_LENGTH = 256;
/** By their numbers in A2A's protobuf. */
const STATES = [
  "",
  "submitted",
  "working",
  "completed",
  "failed",
  "canceled",
  "input-required",
  "rejected",
  "auth-required",
];

export type TaskNews = Pick<TaskView, "id" | "state"> & { contextId?: string | undefined; isStored?: boolean };

/** The latest A2A tasks, as replies, storage and audit records have shown them. */
export class Tasks {
  readonly #tasks = new Recent<string, TaskView>(TASKS);
  readonly #changed: () => void;
  /** How many have been forgotten. */
  dropped = 0;

  constructor(changed: () => void) {
    this.#changed = changed;
  }

  /** Newest first. */
  list(): TaskView[] {
    return [...this.#tasks.values()].reverse();
  }

  /** A call that only looks at a task leaves it with the session and the call that ran it. */
  note(call: CallView, news: TaskNews): void {
    const { agent = "", user = "", sessionId, isTurn } = call;
    const { state } = news;
    const id = shorten(news.id, ID_LENGTH);
    const known = this.#tasks.get(keyOf(call, id));
    // A stream can lag behind storage, and a task that has ended never changes.
    if (known && (!isOpen(known.state) || (known.isStored && !news.isStored && isOpen(state)))) return;
    const isStored = Boolean(news.isStored || known?.isStored);
    if (known?.state === state && !isTurn) return;
    const place = known && !isTurn ? known : { sessionId, callId: call.id };
    const contextId = news.contextId ? shorten(news.contextId, ID_LENGTH) : known?.contextId;
    if (!known && this.#tasks.size === TASKS) this.dropped++;
    const task = { agent, id, contextId, user, state, isStored, updatedAt: Date.now() };
    this.#tasks.set(keyOf(call, id), { ...task, sessionId: place.sessionId, callId: place.callId });
    this.#changed();
  }

  /** Takes a stored task whose call has been forgotten. */
  noteStored({ id, contextId, state }: TaskNews): void {
    const task = this.list().find((each) => each.id === id && each.contextId === contextId);
    if (!task) return;
    Object.assign(task, { state, updatedAt: Date.now() });
    this.#changed();
  }

  /** A worker has written to storage on this call's behalf, so the call's sandbox is the one that runs its task. */
  noteWork(call: CallView): void {
    const task = this.#tasks.get(keyOf(call, call.turnId));
    // A cancel is the one write that comes from no worker.
    if (task?.state !== "working" || call.label === "CancelTask") return;
    Object.assign(task, { sessionId: call.sessionId, updatedAt: Date.now() });
    this.#changed();
  }
}

function keyOf({ agent, user }: CallView, id: string | undefined): string {
  return JSON.stringify([agent, user, id]);
}

/** The task in an item of the state store, in the format that this package and Python's host share. */
export function storedTask(value: unknown): TaskNews | undefined {
  try {
    const task = Buffer.from(textAt(value, "task") ?? "", "base64");
    const state = STATES[field(field(task, 3).bytes(), 1).int32()];
    return state
      ? { id: field(task, 1).string(), contextId: field(task, 2).string(), state, isStored: true }
      : undefined;
  } catch {
    return undefined;
  }
}

/** A reader at the value of a protobuf field. It throws if there is no such field. */
function field(message: Uint8Array, wanted: number): BinaryReader {
  const reader = new BinaryReader(message);
  for (let [number, type] = reader.tag(); number !== wanted; [number, type] = reader.tag()) reader.skip(type);
  return reader;
}
