// These are built into one file, which is loaded only when there is an OTLP endpoint.
import { OTLPLogExporter as JsonLogs } from "@opentelemetry/exporter-logs-otlp-http";
import { OTLPLogExporter as ProtobufLogs } from "@opentelemetry/exporter-logs-otlp-proto";
import { OTLPMetricExporter as JsonMetrics } from "@opentelemetry/exporter-metrics-otlp-http";
import { OTLPMetricExporter as ProtobufMetrics } from "@opentelemetry/exporter-metrics-otlp-proto";
import { OTLPTraceExporter as JsonTraces } from "@opentelemetry/exporter-trace-otlp-http";
import { OTLPTraceExporter as ProtobufTraces } from "@opentelemetry/exporter-trace-otlp-proto";

export const PROTOBUF = { traces: ProtobufTraces, logs: ProtobufLogs, metrics: ProtobufMetrics };
export const JSON_TEXT = { traces: JsonTraces, logs: JsonLogs, metrics: JsonMetrics };
