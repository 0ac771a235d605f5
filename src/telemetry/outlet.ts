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

/** What the exporters of all three signals have in common. */
export interface Exporter<Batch> {
  export(batch: Batch, done: (result: ExportResult) => void): void;
  shutdown(): Promise<void>;
}

// The SDK stops waiting for an export without stopping it, so its queue alone does not bound memory.
const MOST_IN_FLIGHT = 30;

/**
 * Stands between the SDK and one exporter, so that recording can begin before the exporter has loaded. It drops what
 * the exporter cannot keep up with, and reports the first failure of each outage.
 */
export class Outlet<E extends Exporter<never>> {
  /** Set once it has loaded. If that fails, every batch is dropped. */
  exporter: E | undefined;
  readonly #create: () => Promise<E>;
  readonly #report: (error: unknown) => void;
  readonly #inFlight = new Set<Promise<unknown>>();
  #loading: Promise<unknown> | undefined;
  #failing = false;

  constructor(create: () => Promise<E>, report: (error: unknown) => void) {
    this.#create = create;
    this.#report = report;
  }

  /** Makes the exporter, once. It never rejects. */
  async load(): Promise<void> {
    this.#loading ??= this.#create().then((exporter) => {
      this.exporter = exporter;
    }, this.#report);
    await this.#loading;
  }

  export(batch: Parameters<E["export"]>[0], done: (result: ExportResult) => void): void {
    if (this.#inFlight.size >= MOST_IN_FLIGHT) {
      done({ code: ExportResultCode.FAILED });
      return;
    }
    const sending = this.#send(batch)
      .catch((error): ExportResult => ({ code: ExportResultCode.FAILED, error }))
      .then((result) => {
        const failedBefore = this.#failing;
        this.#failing = result.code === ExportResultCode.FAILED;
        this.#inFlight.delete(sending);
        done(result);
        if (this.#failing && !failedBefore) this.#report(result.error);
      });
    this.#inFlight.add(sending);
  }

  /** Waits for the exports in flight, which the SDK's own flush does not. */
  async forceFlush(): Promise<void> {
    await Promise.all(this.#inFlight);
  }

  async shutdown(): Promise<void> {
    await this.exporter?.shutdown();
  }

  async #send(batch: never): Promise<ExportResult> {
    await this.load();
    const { exporter } = this;
    if (!exporter) return { code: ExportResultCode.SUCCESS };
    // Azure Monitor's exporters are async functions, and nobody else would catch what they throw.
    return new Promise((resolve, reject) => void Promise.resolve(exporter.export(batch, resolve)).catch(reject));
  }
}
