import { isAscii } from "node:buffer";
import { type DestinationStream, pino } from "pino";
import { exportLogLine, traceFields } from "../../telemetry/ambient.js";
import type { Config } from "../config.js";
import { timestampNow, timestampOf } from "../time.js";
import { escapeControls } from "./escape.js";
import { readableLine } from "./readable.js";

/** Writes one line: a message, with fields or an error before it and `%s` values after it. */
export interface LogMethod {
  (message: string, ...values: unknown[]): void;
  (fields: unknown, message?: string, ...values: unknown[]): void;
}

/** A [pino](https://getpino.io) logger. Pino is built into this package, so its own types may not be installed. */
export interface Logger extends Record<"trace" | "debug" | "info" | "warn" | "error" | "fatal" | "silent", LogMethod> {
  level: string;
  /** A logger that puts these fields on every line. */
  child(fields: object, options?: object): Logger;
  bindings(): Record<string, unknown>;
  isLevelEnabled(level: string): boolean;
  flush(done?: (error?: Error) => void): void;
}

let waiting = "";

/** Writes the JSON lines that are waiting. They are gathered so that a busy host makes one system call for many. */
export function flushLog(): void {
  if (!waiting) return;
  const bytes = Buffer.allocUnsafe(waiting.length);
  // JSON has escaped the controls of ASCII but one, and this check is far quicker than a pattern.
  const isSafe = bytes.write(waiting) === bytes.length && isAscii(bytes) && !bytes.includes(0x7f);
  process.stdout.write(isSafe ? bytes : escapeControls(waiting));
  waiting = "";
}

let opened = false;

function standardOutput(config: Config): DestinationStream {
  if (!opened) {
    opened = true;
    process.once("exit", flushLog);
    // A closed pipe must not end the agent.
    process.stdout.on("error", () => {});
  }
  return {
    write(line) {
      exportLogLine(line);
      if (config.logFormat !== "json") return void process.stdout.write(readableLine(JSON.parse(line), config.color));
      if (!waiting) setImmediate(flushLog);
      waiting += line;
    },
  };
}

type PlainLevel = "debug" | "info" | "warn";

/** The part of a request's scope that a line takes. */
interface LogScope {
  host: { log: Logger };
  logFields: object;
  logMembers: string;
}

const plainWriters = new WeakMap<Logger, (level: PlainLevel, members: string) => void>();

/** An object's members as they follow others in a line. */
export function membersOf(fields: object | undefined): string {
  const json = fields && JSON.stringify(fields);
  return json && json !== "{}" ? `,${json.slice(1, -1)}` : "";
}

/** For the lines that every call writes, whose fields are plain JSON. Pino would take twice as long over them. */
export function logPlain(scope: LogScope, level: PlainLevel, fields: { msg: string; [name: string]: unknown }): void {
  const { log } = scope.host;
  const write = plainWriters.get(log);
  if (!write) {
    const { msg, ...others } = fields;
    log[level]({ ...scope.logFields, ...others }, msg);
  } else if (log.isLevelEnabled(level)) write(level, scope.logMembers + membersOf(fields));
}

export function createLogger(config: Config): Logger {
  const base = { agentName: config.agentName, agentVersion: config.agentVersion };
  const timestamp = () => `,"time":"${timestampNow()}"`;
  const output = standardOutput(config);
  const log = pino(
    {
      level: config.logLevel,
      base,
      timestamp,
      formatters: { level: (level) => ({ level }) },
      mixin: traceFields as () => object,
      // The default would copy every line's fields, even when there are no ids to add.
      mixinMergeStrategy: (fields, ids) => (ids ? { ...ids, ...fields } : fields),
      serializers: { err: describeError },
    },
    output,
  );
  // The lines of one millisecond share their head, since a line takes longer for each piece that it is joined from.
  let head = { level: "", at: 0, text: "" };
  plainWriters.set(log, (level, members) => {
    const at = Date.now();
    if (at !== head.at || level !== head.level)
      head = { level, at, text: JSON.stringify({ level, time: timestampOf(at), ...base }).slice(0, -1) };
    output.write(`${head.text}${membersOf(traceFields())}${members}}\n`);
  });
  return log;
}

/** Unlike pino's serializer this leaves out an error's other properties: model clients keep prompts and keys there. */
export function describeError(error: unknown, depth = 0): unknown {
  if (!(error instanceof Error)) return typeof error === "object" ? Reflect.get(error ?? {}, "message") : String(error);
  const { code } = error as { code?: unknown };
  // A host name with several addresses fails with an `AggregateError` that has no message of its own.
  const cause = error instanceof AggregateError ? (error.cause ?? error.errors?.[0]) : error.cause;
  return {
    type: error.name,
    message: error.message,
    code: typeof code === "object" ? undefined : code,
    stack: error.stack,
    cause: cause !== undefined && depth < 4 ? describeError(cause, depth + 1) : undefined,
  };
}
