// Reads OTLP's JSON encoding. It comes from any program, so no field is taken for granted.

import { listAt, textAt, valueAt } from "../../host/fields.js";
import type { LogView, SpanView } from "../../inspector/view.js";
import { shorten } from "../recent.js";

const VALUE_LENGTH = 4096;
const STATUS_ERROR = 2;

export function readSpans(body: unknown): { traceId: string; span: SpanView }[] {
  return scopesOf(body, "resourceSpans", "scopeSpans")
    .flatMap((scope) => listAt(scope, "spans"))
    .map((span) => ({
      traceId: textAt(span, "traceId") ?? "",
      span: {
        id: textAt(span, "spanId") ?? "",
        parentId: textAt(span, "parentSpanId"),
        name: shorten(textAt(span, "name") ?? "", 200),
        source: "agent",
        start: timeAt(span, "startTimeUnixNano"),
        end: timeAt(span, "endTimeUnixNano"),
        failed: valueAt(span, ["status", "code"]) === STATUS_ERROR,
        error: errorOf(span),
        step: stepOf(attributesOf(span)),
        attributes: attributesOf(span),
      },
    }));
}

function errorOf(span: unknown): string | undefined {
  const exceptions = listAt(span, "events")
    .filter((event) => textAt(event, "name") === "exception")
    .map(attributesOf)
    .map((fields) => fields["exception.stacktrace"] ?? fields["exception.message"] ?? fields["exception.type"]);
  const said = [textAt(span, "status", "message") ?? attributesOf(span)["error.type"], ...exceptions];
  return shorten(said.filter(Boolean).join("\n"), VALUE_LENGTH) || undefined;
}

function stepOf(attributes: Record<string, string>): SpanView["step"] {
  const name = attributes["agent_host.step.name"];
  const is = (flag: string) => attributes[`agent_host.step.${flag}`] === "true";
  return name === undefined ? undefined : { name, isReplayed: is("replayed"), isStopped: is("stopped") };
}

/** The host's own records are left out: each has already come as a line of output. */
export function readLogs(body: unknown): { traceId: string | undefined; log: LogView }[] {
  return scopesOf(body, "resourceLogs", "scopeLogs")
    .filter((scope) => textAt(scope, "scope", "name") !== "foundry-agent-host")
    .flatMap((scope) => listAt(scope, "logRecords"))
    .map((record) => ({
      traceId: textAt(record, "traceId"),
      log: {
        time: timeAt(record, "timeUnixNano"),
        level: textAt(record, "severityText")?.toLowerCase() ?? "info",
        message: textOf(valueAt(record, ["body"])),
        fields: attributesOf(record),
      },
    }));
}

function scopesOf(body: unknown, resources: string, scopes: string): unknown[] {
  return listAt(body, resources).flatMap((resource) => listAt(resource, scopes));
}

function timeAt(record: unknown, field: string): number {
  const milliseconds = Number(valueAt(record, [field])) / 1e6;
  return milliseconds > 0 && Number.isFinite(milliseconds) ? milliseconds : Date.now();
}

function attributesOf(record: unknown): Record<string, string> {
  const pairs = listAt(record, "attributes").map((pair) => [textAt(pair, "key"), textOf(valueAt(pair, ["value"]))]);
  return Object.fromEntries(pairs);
}

/** A value is an object with one field, which is named for its type. */
function textOf(wrapped: unknown): string {
  const [value = ""] = Object.values(wrapped ?? {});
  const items = listAt(value, "values");
  if (items.length > 0 && valueAt(wrapped, ["arrayValue"])) return shorten(items.map(textOf).join(", "), VALUE_LENGTH);
  return shorten(typeof value === "string" ? value : JSON.stringify(value), VALUE_LENGTH);
}
