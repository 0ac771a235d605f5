import { metrics, propagation, trace } from "@opentelemetry/api";
import { logs } from "@opentelemetry/api-logs";
import { defaultResource, detectResources, envDetector, resourceFromAttributes } from "@opentelemetry/resources";
import { BatchLogRecordProcessor, LoggerProvider } from "@opentelemetry/sdk-logs";
import { MeterProvider, PeriodicExportingMetricReader } from "@opentelemetry/sdk-metrics";
import { BasicTracerProvider, BatchSpanProcessor } from "@opentelemetry/sdk-trace-base";
import { azureMonitor, type Credential } from "./azure-monitor.js";
import { Flusher } from "./flusher.js";
import { registered } from "./globals.js";
import { otlp } from "./otlp.js";
import { type Destination, type Exporter, guard } from "./outlet.js";
import { w3c } from "./request-trace.js";
import { samplerOf } from "./sampler.js";
import type { Signal, TelemetrySettings } from "./settings.js";
import { stampingProcessor } from "./stamping.js";

export type Warn = (message: string, error?: unknown) => void;

export interface Providers {
  /** One for each signal and destination, so that a slow one does not hold back the rest. */
  flushers: Flusher[];
  /** False if the application had a tracer provider, or spans go nowhere. */
  ownsTraces: boolean;
}

/** Registers a provider for each signal that has a destination, unless the application has registered its own. */
export async function registerProviders(
  settings: TelemetrySettings,
  credential: Credential,
  warn: Warn,
): Promise<Providers> {
  const destinations = [otlp(settings.otlp)];
  if (settings.azureMonitor) destinations.push(azureMonitor(settings.azureMonitor, credential));
  const flushers: Flusher[] = [];

  /** Makes the signal's exporter for each destination, with the processor or reader that feeds it. */
  async function connect<E extends Exporter<never>, Feeder extends { forceFlush(): Promise<void> }>(
    signal: Signal,
    create: (destination: Destination) => Promise<E> | undefined,
    feed: (exporter: E) => Feeder,
  ): Promise<Feeder[]> {
    const feeders: Feeder[] = [];
    for (const destination of settings.signals.includes(signal) ? destinations : []) {
      const report = (error: unknown) => warn(`The export of ${signal} to ${destination.name} is failing.`, error);
      try {
        const exporter = await create(destination);
        if (!exporter) continue;
        const sent = guard(exporter, report);
        const feeder = feed(exporter);
        feeders.push(feeder);
        flushers.push(new Flusher(() => feeder.forceFlush().finally(sent)));
      } catch (error) {
        report(error);
      }
    }
    return feeders;
  }

  const { traces: spanDelay, logs: logDelay } = settings.delayMilliseconds;
  const spanProcessors = await connect(
    "traces",
    (destination) => (registered().trace ? undefined : destination.traces?.()),
    (exporter) => new BatchSpanProcessor(exporter, { scheduledDelayMillis: spanDelay }),
  );
  const processors = await connect(
    "logs",
    (destination) => destination.logs?.(),
    (exporter) => new BatchLogRecordProcessor(exporter, { scheduledDelayMillis: logDelay }),
  );
  const readers = await connect(
    "metrics",
    (destination) => (registered().metrics ? undefined : destination.metrics?.()),
    (exporter) => new PeriodicExportingMetricReader({ exporter }),
  );

  // The variables are the only detector. Those for clouds would call a metadata service.
  const resource = defaultResource()
    .merge(resourceFromAttributes({ "service.name": settings.identity["gen_ai.agent.name"] ?? "azure.ai.agentserver" }))
    .merge(detectResources({ detectors: [envDetector] }));
  // Each of these leaves a provider that is already registered in place.
  if (processors.length > 0) logs.setGlobalLoggerProvider(new LoggerProvider({ resource, processors }));
  if (readers.length > 0) metrics.setGlobalMeterProvider(new MeterProvider({ resource, readers }));
  const ownsTraces =
    spanProcessors.length > 0 &&
    trace.setGlobalTracerProvider(
      new BasicTracerProvider({
        resource,
        spanProcessors: [stampingProcessor(settings.identity), ...spanProcessors],
        sampler: samplerOf(settings.sampler, warn),
      }),
    );
  if (spanProcessors.length > 0 && !registered().trace) {
    warn("No spans are exported, because two versions of @opentelemetry/api are in use. Install only one.");
  }
  if (ownsTraces && !registered().propagation) propagation.setGlobalPropagator(w3c);
  return { flushers, ownsTraces };
}
