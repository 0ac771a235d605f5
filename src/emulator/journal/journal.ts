import { randomUUID } from "node:crypto";
import { EventEmitter } from "node:events";
import { textAt } from "../../host/fields.js";
import { CALL_ID_HEADER, CORRELATION_ID_HEADER } from "../../host/http/headers.js";
import {
  type CallDetail,
  type CallView,
  isRunning,
  type LogView,
  type SandboxView,
  type SpanView,
  taskState,
} from "../../inspector/view.js";
import { shorten } from "../recent.js";
import { Entry } from "./entry.js";
import type { EmulatorEvent } from "./events.js";
import { readLogLine } from "./logs.js";
import { type Clues, originOf } from "./origin.js";
import { storedTask, Tasks } from "./tasks.js";

const CALLS = 200;
/** So many of the latest failures outlast the calls that went well. */
const FAILURES = 100;
/** What the large bodies of all requests may amount to. */
const BODY_BYTES = 64 * 1024 * 1024;

/** The sandbox that a span or a log comes from. */
type Source = Pick<SandboxView, "agent" | "sessionId">;

/** What the emulator remembers for the inspector: the latest calls with their spans and logs, and the latest tasks. */
export class Journal {
  /** Emits `change`, and `report` with each event. */
  readonly changes: EventEmitter = new EventEmitter().setMaxListeners(0);
  readonly tasks: Tasks = new Tasks(() => this.changed());
  /** Random, so that a page cannot mistake a new emulator for the one that it knew. */
  readonly instance: string = randomUUID();
  revision: string = randomUUID();
  /** How many calls have been forgotten. */
  dropped = 0;
  /** How often the agents' source has changed. */
  sourceChanges = 0;
  /** Oldest first. */
  readonly #entries = new Map<string, Entry>();
  readonly #onEvent: ((event: EmulatorEvent) => void) | undefined;

  constructor(onEvent: ((event: EmulatorEvent) => void) | undefined) {
    this.#onEvent = onEvent;
  }

  changed(): void {
    this.revision = randomUUID();
    this.changes.emit("change");
  }

  report(event: EmulatorEvent): void {
    if (event.type === "sandbox" && !event.sandbox.pid) this.#endWork(event.sandbox);
    this.changed();
    this.changes.emit("report", event);
    this.#onEvent?.(event);
  }

  addCall(record: CallDetail): void {
    this.#entries.set(record.id, new Entry(record));
    if (this.#entries.size > CALLS) this.#dropCall();
    this.changed();
  }

  /** Keeps a body that its record does not hold whole, for as long as newer ones leave room. */
  keepBody(id: string, body: Uint8Array): void {
    const own = this.#entries.get(id);
    if (!own) return;
    own.body = body;
    let room = BODY_BYTES;
    for (const entry of [...this.#entries.values()].reverse()) {
      room -= entry.body?.length ?? 0;
      if (room < 0) entry.body = undefined;
    }
  }

  call(id: string): CallDetail | undefined {
    return this.#entries.get(id)?.detail((spanId) => this.#entries.has(spanId));
  }

  /** The exact bytes of a request's body. */
  body(id: string): Uint8Array | undefined {
    const entry = this.#entries.get(id);
    return entry?.record.request.whole ? Buffer.from(entry.record.request.body) : entry?.body;
  }

  /** Newest first. */
  calls(): CallView[] {
    return this.#records().map(summaryOf).reverse();
  }

  /** The ids of the calls whose ids, user, bodies or own logs hold this text, in any case. */
  search(text: string): string[] {
    // Bodies and fields are JSON, in which a quote or a line break is escaped.
    const spellings = [text, JSON.stringify(text).slice(1, -1)].map((spelling) => spelling.toLowerCase());
    return [...this.#entries.keys()].filter((id) => {
      const call = this.call(id) as CallDetail;
      const logs = call.logs.filter((log) => !log.isUncertain).map(({ message, fields }) => [message, fields.err]);
      const texts = [
        Object.values(summaryOf(call)),
        call.url,
        call.request.headers[CORRELATION_ID_HEADER],
        call.request.body,
        call.reply.body,
        JSON.stringify(logs),
      ];
      const all = texts
        .flat()
        .filter((each) => typeof each === "string")
        .join("\n")
        .toLowerCase();
      return spellings.some((spelling) => all.includes(spelling));
    });
  }

  addOutput(sandbox: SandboxView, line: string): void {
    const log = readLogLine(line);
    this.addLog(sandbox, textAt(log.fields, "traceId") ?? textAt(log.fields, "requestId"), log);
    this.report({ type: "output", sandbox, line, log });
  }

  addLog(source: Source, traceId: string | undefined, log: LogView): void {
    const { fields } = log;
    const correlationId = textAt(fields, "correlationId") ?? textAt(fields, "audit", "correlationId");
    const turnId = textAt(fields, "audit", "turnId") ?? textAt(fields, "invocationId") ?? textAt(fields, "responseId");
    this.#attach({ ...source, traceId, correlationId, turnId }, (entry, isUncertain) => {
      entry.logs.add({ ...log, isUncertain });
      const isOwn = !isUncertain || entry.record.turnId === turnId;
      if (isOwn && entry.record.isTurn) this.#noteAudit(entry.record, fields.audit);
    });
  }

  addSpan(source: Source, traceId: string, span: SpanView): void {
    const clues = { ...source, traceId, correlationId: span.attributes.correlationId };
    this.#attach(clues, (entry, isUncertain) => entry.spans.add({ ...span, isUncertain }));
  }

  /** Takes a write to the state store. A task's state changes there, whether or not a caller is looking. */
  noteWrite(callId: string | undefined, value: unknown): void {
    const call = callId && this.#records().find(({ forwarded }) => forwarded?.[CALL_ID_HEADER] === callId);
    const task = storedTask(value);
    if (call && task) {
      call.turnId ??= task.id;
      call.isWorking &&= isRunning(task.state);
      this.tasks.note(call, task);
    } else if (call) this.tasks.noteWork(call);
    else if (task) this.tasks.noteStored(task);
  }

  #records(): CallDetail[] {
    return [...this.#entries.values()].map(({ record }) => record);
  }

  #attach(clues: Clues, add: (entry: Entry, isUncertain: boolean) => void): void {
    const { calls, isCertain } = originOf(clues, this.#records());
    for (const call of calls) {
      add(this.#entries.get(call.id) as Entry, !isCertain);
      call.attachments++;
    }
    this.changed();
  }

  /** The audit record tells how a turn has ended, also one whose caller did not wait for that. */
  #noteAudit(call: CallDetail, audit: unknown): void {
    const [outcome, id, code] = ["outcome", "turnId", "errorCode"].map((field) => textAt(audit, field));
    if (!outcome || !id) return;
    const state = outcome === "paused" ? "input-required" : taskState(outcome);
    Object.assign(call, { outcome: state, turnId: call.turnId ?? id, isWorking: false });
    if (code && call.durationMs !== undefined)
      call.problem ??= shorten(`${code}: The turn failed after this reply.`, 300);
    if (call.protocol === "a2a" && textAt(audit, "protocol") === "a2a") this.tasks.note(call, { id, state });
  }

  #endWork({ agent, sessionId }: Source): void {
    for (const call of this.#records())
      if (call.agent === agent && call.sessionId === sessionId) call.isWorking = false;
  }

  /** Drops the oldest call that is neither at work nor one of the latest failures. */
  #dropCall(): void {
    const records = this.#records();
    const failures = new Set(records.filter(({ problem }) => problem).slice(-FAILURES));
    const spare = records.find((call) => !failures.has(call) && call.durationMs !== undefined && !call.isWorking);
    this.#entries.delete((spare ?? (records[0] as CallDetail)).id);
    this.dropped++;
  }
}

export function summaryOf(call: CallDetail): CallView {
  const { method, url, request, latin1Headers, hasBody, forwarded, reply, spans, logs, ...summary } = call;
  return summary;
}
