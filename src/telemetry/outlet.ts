import { type ExportResult, ExportResultCode } from "@opentelemetry/core";
import type { LogRecordExporter } from "@opentelemetry/sdk-logs";
import type { PushMetricExporter } from "@opentelemetry/sdk-metrics";
import type { SpanExporter } from "@opentelemetry/sdk-trace-base";

/** A place that telemetry goes to. It makes an exporter for each signal that it takes. */
export interface Destination {
  name: string;
  traces?(): Promise<SpanExporter>;
  logs?(): Promise<LogRecordExporter>;
  metrics?(): Promise<PushMetricExporter>;
}

export interface Exporter<Batch> {
  export(batch: Batch, done: (result: ExportResult) => void): void;
}

// The SDK stops waiting for an export without stopping it, so its queue alone does not bound memory.
const MOST_IN_FLIGHT = 30;

/**
 * Makes an exporter drop what it cannot keep up with, and report the first failure of each outage.
 *
 * @returns A function that waits for the exports in flight, which the SDK's own flush does not.
 */
export function guard<Batch>(exporter: Exporter<Batch>, report: (error: unknown) => void): () => Promise<unknown> {
  const send = exporter.export.bind(exporter);
  const inFlight = new Set<Promise<unknown>>();
  let failing = false;

  exporter.export = (batch, done) => {
    if (inFlight.size >= MOST_IN_FLIGHT) return done({ code: ExportResultCode.FAILED });
    const sending = new Promise<ExportResult>((resolve, reject) => {
      // Azure Monitor's exporters are async functions, and nobody else would catch what they throw.
      Promise.resolve(send(batch, resolve)).catch(reject);
    })
      .catch((error): ExportResult => ({ code: ExportResultCode.FAILED, error }))
      .then((result) => {
        const failedBefore = failing;
        failing = result.code === ExportResultCode.FAILED;
        inFlight.delete(sending);
        done(result);
        if (failing && !failedBefore) report(result.error);
      });
    inFlight.add(sending);
  };
  return () => Promise.all(inFlight);
}
