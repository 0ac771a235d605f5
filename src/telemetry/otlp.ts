import type { Destination } from "./outlet.js";
import type { Signal } from "./settings.js";

const PROTOBUF: Required<Destination> = {
  name: "OTLP",
  traces: async () => new (await import("@opentelemetry/exporter-trace-otlp-proto")).OTLPTraceExporter(),
  logs: async () => new (await import("@opentelemetry/exporter-logs-otlp-proto")).OTLPLogExporter(),
  metrics: async () => new (await import("@opentelemetry/exporter-metrics-otlp-proto")).OTLPMetricExporter(),
};

const JSON_TEXT: Required<Destination> = {
  name: "OTLP",
  traces: async () => new (await import("@opentelemetry/exporter-trace-otlp-http")).OTLPTraceExporter(),
  logs: async () => new (await import("@opentelemetry/exporter-logs-otlp-http")).OTLPLogExporter(),
  metrics: async () => new (await import("@opentelemetry/exporter-metrics-otlp-http")).OTLPMetricExporter(),
};

export function otlp(protocols: Partial<Record<Signal, string>>): Destination {
  function exporters(protocol: string): Required<Destination> {
    if (protocol === "http/protobuf") return PROTOBUF;
    if (protocol === "http/json") return JSON_TEXT;
    throw new Error(`OTEL_EXPORTER_OTLP_PROTOCOL must be http/protobuf or http/json, but it is "${protocol}".`);
  }
  const { traces, logs, metrics } = protocols;
  return {
    name: "OTLP",
    ...(traces && { traces: () => exporters(traces).traces() }),
    ...(logs && { logs: () => exporters(logs).logs() }),
    ...(metrics && { metrics: () => exporters(metrics).metrics() }),
  };
}
