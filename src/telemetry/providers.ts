import { metrics, propagation, trace } from "@opentelemetry/api";
import { logs } from "@opentelemetry/api-logs";
import { defaultResource, detectResources, envDetector, resourceFromAttributes } from "@opentelemetry/resources";
import { BatchLogRecordProcessor, LoggerProvider } from "@opentelemetry/sdk-logs";
import {
  AggregationTemporality,
  type InstrumentType,
  MeterProvider,
  PeriodicExportingMetricReader,
  type PushMetricExporter,
} from "@opentelemetry/sdk-metrics";
import { BasicTracerProvider, BatchSpanProcessor } from "@opentelemetry/sdk-trace-base";
import { azureMonitor, type Credential } from "./azure-monitor.js";
import { Flusher, type OwnFlushers } from "./flusher.js";
import { registered } from "./globals.js";
import { otlp } from "./otlp.js";
import { type Destination, type Exporter, Outlet } from "./outlet.js";
import { w3c } from "./request-trace.js";
import { samplerOf } from "./sampler.js";
import type { Signal, TelemetrySettings } from "./settings.js";
import { stampingProcessor } from "./stamping.js";

export type Warn = (message: string, error?: unknown) => void;

/**
 * When an exporter loads, unless a flush needs it sooner. A first request has by then made its first call to storage or a
 * model, and the process would be idle. Only spans have to leave before the reply.
 */
const LOAD_AFTER_MILLISECONDS: Record<Signal, number> = { traces: 15, logs: 250, metrics: 250 };

/** Registers a provider for each signal that has a destination, unless the application has registered its own. */
export function registerProviders(settings: TelemetrySettings, credential: Credential, warn: Warn): OwnFlushers {
  const destinations = [otlp(settings.otlp)];
  if (settings.azureMonitor) destinations.push(azureMonitor(settings.azureMonitor, credential));
  const flushers: Record<Signal, Flusher[]> = { traces: [], logs: [], metrics: [] };

  /** Makes the signal's outlet for each destination, with the processor or reader that feeds it. */
  function connect<E extends Exporter<never>, Feeder extends { forceFlush(): Promise<void> }>(
    signal: Signal,
    creatorOf: (destination: Destination) => (() => Promise<E>) | undefined,
    feed: (outlet: Outlet<E>) => Feeder,
  ): Feeder[] {
    return (settings.signals.includes(signal) ? destinations : []).flatMap((destination) => {
      const create = creatorOf(destination);
      if (!create) return [];
      const outlet = new Outlet(create, (error) =>
        warn(`The export of ${signal} to ${destination.name} is failing.`, error),
      );
      const feeder = feed(outlet);
      setTimeout(() => outlet.load(), LOAD_AFTER_MILLISECONDS[signal]).unref();
      const flush = () => feeder.forceFlush().finally(() => outlet.forceFlush());
      flushers[signal].push(new Flusher(() => outlet.load().then(flush)));
      return feeder;
    });
  }

  const { traces: spanDelay, logs: logDelay } = settings.delayMilliseconds;
  const spanProcessors = connect(
    "traces",
    (destination) => (registered().trace ? undefined : destination.traces),
    (outlet) => new BatchSpanProcessor(outlet, { scheduledDelayMillis: spanDelay }),
  );
  const processors = connect(
    "logs",
    (destination) => destination.logs,
    (outlet) => new BatchLogRecordProcessor(outlet, { scheduledDelayMillis: logDelay }),
  );
  const readers = connect(
    "metrics",
    (destination) => (registered().metrics ? undefined : destination.metrics),
    readerOf,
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
  return { spans: ownsTraces ? flushers.traces : undefined, others: [...flushers.logs, ...flushers.metrics] };
}

/** The exporter says whether it wants sums or differences. It is asked at each collection, which comes after its load. */
function readerOf(outlet: Outlet<PushMetricExporter>): PeriodicExportingMetricReader {
  const selectAggregationTemporality = (type: InstrumentType) =>
    outlet.exporter?.selectAggregationTemporality?.(type) ?? AggregationTemporality.CUMULATIVE;
  return new PeriodicExportingMetricReader({ exporter: Object.assign(outlet, { selectAggregationTemporality }) });
}
