import type { Destination } from "./outlet.js";
import type { OtlpSettings, TelemetrySettings } from "./settings.js";

export function otlp({ traces, logs, metrics }: TelemetrySettings["otlp"]): Destination {
  return {
    name: "OTLP",
    ...(traces && { traces: async () => new (await exporters(traces)).traces({ url: urlOf(traces) }) }),
    ...(logs && { logs: async () => new (await exporters(logs)).logs({ url: urlOf(logs) }) }),
    ...(metrics && { metrics: async () => new (await exporters(metrics)).metrics({ url: urlOf(metrics) }) }),
  };
}

async function exporters({ protocol }: OtlpSettings) {
  const { PROTOBUF, JSON_TEXT } = await import("./otlp-exporters.js");
  if (!protocol || protocol.value.toLowerCase() === "http/protobuf") return PROTOBUF;
  if (protocol.value.toLowerCase() === "http/json") return JSON_TEXT;
  throw new Error(`${protocol.name} must be http/protobuf or http/json, but it is ${JSON.stringify(protocol.value)}.`);
}

/** Left to themselves, the exporters keep stray spaces, and send to localhost:4318 when they cannot read the variable. */
function urlOf({ endpoint: { name, value }, path }: OtlpSettings): string {
  // The value is not shown, because a URL can hold a password.
  if (!/^https?:\/\//i.test(value) || !URL.canParse(value)) {
    throw new Error(`${name} must be a URL that starts with https:// or http://.`);
  }
  const url = new URL(value);
  if (path) url.pathname = url.pathname.replace(/\/+$/, "") + path;
  return url.href;
}
