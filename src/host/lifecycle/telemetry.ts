import { keepEarlyLines, recorder } from "../../telemetry/ambient.js";
import { registered } from "../../telemetry/globals.js";
import type { TelemetrySettings } from "../../telemetry/settings.js";
import { type StampingProcessor, stampingProcessor } from "../../telemetry/stamping.js";
import { startRecording } from "../../telemetry/start.js";
import { readConfig, turnStatsbeatOff } from "../config.js";
import type { TokenCredential } from "../credential.js";
import type { Logger } from "../log/logger.js";
import { finishesWithin } from "../time.js";

/** How long the first readiness probe has to arrive before the SDK's imports compete with it. */
const PROBE_MILLISECONDS = 250;
/** The longest that requests wait for the provider, and shutdown for the last export. */
const PATIENCE_MILLISECONDS = 5000;

/** When a host loads OpenTelemetry, and when it flushes. With no exporter and no provider it does neither. */
export class Telemetry {
  readonly #settings: TelemetrySettings;
  readonly #credential: TokenCredential;
  readonly #log: Logger;
  #started = false;
  #answered = false;
  #waited = false;
  #loading: Promise<void> | undefined;
  #waiting: Promise<void> | undefined;

  constructor(settings: TelemetrySettings, credential: TokenCredential, log: Logger) {
    this.#settings = settings;
    this.#credential = credential;
    this.#log = log;
    if (settings.exporting) keepEarlyLines();
    if (settings.azureMonitor) turnStatsbeatOff();
  }

  /** Call this once the port is open and `onStart` has had its chance to register a provider. */
  start(): void {
    this.#started = true;
    if (this.#isWanted()) setTimeout(() => this.#load(), this.#answered ? 0 : PROBE_MILLISECONDS).unref();
  }

  /** Says so if traces have nowhere to go. On Foundry that is a project without Application Insights. */
  noteMissingDestination(level: "warn" | "info"): void {
    const { signals, azureMonitor, otlp } = this.#settings;
    if (!signals.includes("traces") || azureMonitor || otlp.traces || registered().trace) return;
    this.#log[level](
      "Traces have no destination. Connect Application Insights to the project, or set OTEL_EXPORTER_OTLP_ENDPOINT.",
    );
  }

  /** A promise for as long as requests should wait for the provider: a sandbox's first one may be its only one. */
  ready(): Promise<void> | undefined {
    if (this.#waited || !this.#isWanted()) return undefined;
    this.#waiting ??= finishesWithin(this.#load(), PATIENCE_MILLISECONDS).then(() => {
      this.#waited = true;
    });
    return this.#waiting;
  }

  /** Call this as each response ends: the sandbox may be frozen from then on. A promise says when its spans have left. */
  answered({ url }: Request): Promise<void> | undefined {
    this.#answered = true;
    // The response has not been written yet.
    if (!this.#loading && this.#started && this.#isWanted()) setImmediate(() => this.#load());
    return recorder && !url.endsWith("/readiness") ? recorder.flushSoon() : undefined;
  }

  /** Sends all that is waiting. */
  async flush(): Promise<void> {
    if (!this.#isWanted()) return;
    const flushing = this.#load().then(() => recorder?.flush());
    await finishesWithin(flushing, PATIENCE_MILLISECONDS);
  }

  /** The application can register a provider at any time. */
  #isWanted(): boolean {
    const { trace, metrics } = registered();
    return this.#settings.exporting || trace !== undefined || metrics !== undefined;
  }

  #load(): Promise<void> {
    if (this.#loading) return this.#loading;
    const warn = (message: string, err: unknown) => this.#log.warn({ err }, message);
    this.#loading = startRecording(this.#settings, this.#credential, warn).catch((error) => {
      warn("Telemetry could not start.", error);
    });
    return this.#loading;
  }
}

/**
 * For a tracer provider of your own: gives every span the deployment's identity and the request's ids, by which
 * Foundry's portal finds it. The host's provider already does this.
 *
 * @example
 * new NodeTracerProvider({ spanProcessors: [foundrySpanProcessor(), new BatchSpanProcessor(exporter)] }).register();
 */
export function foundrySpanProcessor(): StampingProcessor {
  return stampingProcessor(readConfig().telemetry.identity);
}
