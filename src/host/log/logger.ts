import { type DestinationStream, pino } from "pino";
import { exportLogLine, traceFields } from "../../telemetry/ambient.js";
import type { Config } from "../config.js";
import { timestampNow } from "../time.js";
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
  if (waiting) process.stdout.write(escapeControls(waiting));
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

const ownLoggers = new WeakSet<Logger>();
/** The fields of the line that `logPlain` is writing. Pino takes the text after a line's time as it is. */
let plainFields = "";

/** For the lines that every call writes, whose fields are plain JSON. Pino's loop over them takes twice as long. */
export function logPlain(log: Logger, level: "debug" | "info" | "warn", fields: object, message: string): void {
  if (!ownLoggers.has(log)) log[level](fields, message);
  else if (log.isLevelEnabled(level)) {
    plainFields = `,${JSON.stringify(fields).slice(1, -1)}`;
    log[level](message);
  }
}

function timeAndFields(): string {
  const text = `,"time":"${timestampNow()}"${plainFields}`;
  plainFields = "";
  return text;
}

export function createLogger(config: Config): Logger {
  const log = pino(
    {
      level: config.logLevel,
      base: { agentName: config.agentName, agentVersion: config.agentVersion },
      timestamp: timeAndFields,
      formatters: { level: (level) => ({ level }) },
      mixin: traceFields as () => object,
      // The default would copy every line's fields, even when there are no ids to add.
      mixinMergeStrategy: (fields, ids) => (ids ? { ...ids, ...fields } : fields),
      serializers: { err: describeError },
    },
    standardOutput(config),
  );
  ownLoggers.add(log);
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
