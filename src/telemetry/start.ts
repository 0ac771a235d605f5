import { recordWith, takeEarlyLines } from "./ambient.js";
import type { Credential } from "./azure-monitor.js";
import type { OwnFlushers } from "./flusher.js";
import type { Warn } from "./providers.js";
import type { TelemetrySettings } from "./settings.js";

// Providers belong to the process: its hosts share them, and closing one flushes them but leaves them working.
let providers: OwnFlushers | undefined;

/** Imports OpenTelemetry, and its SDK only if there is a destination. Sockets are served between the imports. */
export async function startRecording(settings: TelemetrySettings, credential: Credential, warn: Warn): Promise<void> {
  const { Recorder } = await import("./recorder.js");
  if (settings.exporting) {
    const { registerProviders } = await import("./providers.js");
    providers ??= registerProviders(settings, credential, warn);
  }
  const recorder = new Recorder(settings.identity, providers);
  recordWith(recorder);
  recorder.exportEarlyLines(takeEarlyLines());
}
