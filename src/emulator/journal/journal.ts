import { randomUUID } from "node:crypto";
import { EventEmitter } from "node:events";
import type { CallDetail, CallView, LogView, SandboxView, SpanView, TaskView } from "../../inspector/view.js";
import { Recent } from "../recent.js";
import type { EmulatorEvent } from "./events.js";
import { readLogLine } from "./logs.js";

const CALLS = 200;
const TASKS = 200;
/** How much JSON the spans of one call may amount to, and again its logs. */
const ATTACHED_LENGTH = 256 * 1024;

/** The sandbox that a span or a log comes from. */
type Source = Pick<SandboxView, "agent" | "sessionId">;

interface Entry {
  call: CallDetail;
  room: { spans: number; logs: number };
}

/** What the emulator remembers for the inspector: the latest calls with their spans and logs, and the latest tasks. */
export class Journal {
  /** Emits `change`, and `report` with each event. */
  readonly changes: EventEmitter = new EventEmitter().setMaxListeners(0);
  readonly #entries = new Recent<string, Entry>(CALLS);
  readonly #tasks = new Recent<string, TaskView>(TASKS);
  readonly #onEvent: ((event: EmulatorEvent) => void) | undefined;
  /** Random, so that a page cannot mistake a new emulator for the one that it knew. */
  revision: string = randomUUID();

  constructor(onEvent: ((event: EmulatorEvent) => void) | undefined) {
    this.#onEvent = onEvent;
  }

  changed(): void {
    this.revision = randomUUID();
    this.changes.emit("change");
  }

  report(event: EmulatorEvent): void {
    this.changed();
    this.changes.emit("report", event);
    this.#onEvent?.(event);
  }

  addCall(call: CallDetail): void {
    this.#entries.set(call.id, { call, room: { spans: ATTACHED_LENGTH, logs: ATTACHED_LENGTH } });
    this.changed();
  }

  call(id: string): CallDetail | undefined {
    return this.#entries.get(id)?.call;
  }

  calls(): CallView[] {
    return [...this.#entries.values()].map(({ call }) => summaryOf(call)).reverse();
  }

  addOutput(sandbox: SandboxView, line: string): void {
    const log = readLogLine(line);
    const traceId = log.fields.traceId ?? log.fields.requestId;
    this.addLog(sandbox, typeof traceId === "string" ? traceId : undefined, log);
    this.report({ type: "output", sandbox, line, log });
  }

  /** A line that names no trace goes to the latest call to its sandbox. */
  addLog(source: Source, traceId: string | undefined, log: LogView): void {
    const entry = this.#latest(source, traceId);
    if (entry && this.#fits(entry, "logs", log)) entry.call.logs.push(log);
  }

  addSpan(source: Source, traceId: string, span: SpanView): void {
    const entry = this.#latest(source, traceId);
    if (entry && this.#fits(entry, "spans", span)) entry.call.spans.push(span);
  }

  /** A call that only looks at a task leaves it with the session and the call that ran it. */
  noteTask(seen: TaskView, isTurn: boolean): void {
    const key = JSON.stringify([seen.agent, seen.user, seen.id]);
    const known = this.#tasks.get(key);
    if (known?.state === seen.state && !isTurn) return;
    this.#tasks.set(key, known && !isTurn ? { ...known, state: seen.state, updatedAt: seen.updatedAt } : seen);
    this.changed();
  }

  tasks(): TaskView[] {
    return [...this.#tasks.values()].reverse();
  }

  #latest({ agent, sessionId }: Source, traceId: string | undefined): Entry | undefined {
    return [...this.#entries.values()].findLast(
      ({ call }) =>
        call.agent === agent && call.sessionId === sessionId && (traceId === undefined || call.traceId === traceId),
    );
  }

  #fits({ call, room }: Entry, kind: "spans" | "logs", item: object): boolean {
    if (room[kind] < 0) return false;
    room[kind] -= JSON.stringify(item).length;
    if (room[kind] < 0) call.notes.push(`Only the first ${call[kind].length} ${kind} were kept.`);
    this.changed();
    return room[kind] >= 0;
  }
}

export function summaryOf(call: CallDetail): CallView {
  const { id, traceId, agent, label, protocol, user, sessionId, startedAt, durationMs, status, problem, notes } = call;
  return { id, traceId, agent, label, protocol, user, sessionId, startedAt, durationMs, status, problem, notes };
}
