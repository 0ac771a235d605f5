import type { Context } from "@opentelemetry/api";
import { type LogAttributes, logs, SeverityNumber } from "@opentelemetry/api-logs";
import { baggageIds, loggableBaggage } from "./baggage.js";
import { requestOf } from "./request-trace.js";
import type { Identity } from "./settings.js";

interface LoggedError {
  type?: string;
  message?: string;
  stack?: string;
  cause?: LoggedError;
}

/** Turns a line of the JSON log into a record for whichever logger provider is registered. */
export function emitLogLine(line: string, context: Context, identity: Identity): void {
  const logger = logs.getLogger("foundry-agent-host");
  if (logger.enabled?.({ context }) === false) return;
  // The record has its own fields for the two ids.
  const { time, level, msg, err, traceId: _traceId, spanId: _spanId, ...fields } = JSON.parse(line);
  const severityText = String(level).toUpperCase();
  logger.emit({
    context,
    timestamp: Date.parse(time) || undefined,
    severityText,
    severityNumber: SeverityNumber[severityText as keyof typeof SeverityNumber],
    body: msg ?? "",
    attributes: {
      ...loggableBaggage(context, requestOf(context)?.request),
      ...identity,
      ...baggageIds(context),
      ...fields,
      ...(err?.stack ? exception(err) : err && { err }),
    },
  });
}

function exception(error: LoggedError): LogAttributes {
  const stacks = [];
  for (let link: LoggedError | undefined = error; link; link = link.cause) stacks.push(link.stack ?? link);
  return {
    "exception.type": error.type,
    "exception.message": error.message,
    "exception.stacktrace": stacks.join("\nCaused by: "),
  };
}
