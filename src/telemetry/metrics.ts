import { type Counter, type Histogram, type MeterProvider, metrics, type UpDownCounter } from "@opentelemetry/api";

interface Instruments {
  provider: MeterProvider;
  activeRuns: UpDownCounter;
  turns: Counter;
  turnDuration: Histogram;
  storageDuration: Histogram;
}

// The SDK's own buckets are meant for milliseconds.
const SECONDS = {
  unit: "s",
  advice: { explicitBucketBoundaries: [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 900] },
};

let made: Instruments | undefined;

/** Unlike a tracer, a meter does not follow a provider that is registered after it was made. */
function instruments(): Instruments {
  const provider = metrics.getMeterProvider();
  if (made?.provider === provider) return made;
  const meter = provider.getMeter("foundry-agent-host");
  made = {
    provider,
    activeRuns: meter.createUpDownCounter("agent_host.runs.active", { unit: "{run}", description: "Runs in progress" }),
    turns: meter.createCounter("agent_host.turns", { unit: "{turn}", description: "Turns that have ended" }),
    turnDuration: meter.createHistogram("agent_host.turn.duration", { ...SECONDS, description: "Length of a turn" }),
    storageDuration: meter.createHistogram("agent_host.storage.duration", {
      ...SECONDS,
      description: "Storage latency",
    }),
  };
  return made;
}

const secondsSince = (startedAt: number) => (performance.now() - startedAt) / 1000;

export function measureRun(protocol: string): (outcome: string) => void {
  const { activeRuns, turns, turnDuration } = instruments();
  const startedAt = performance.now();
  activeRuns.add(1, { protocol });
  return (outcome) => {
    activeRuns.add(-1, { protocol });
    turns.add(1, { protocol, outcome });
    turnDuration.record(secondsSince(startedAt), { protocol, outcome });
  };
}

export function measureStorageCall(operation: string, startedAt: number, errorType: string | undefined): void {
  const attributes = { operation, ...(errorType && { "error.type": errorType }) };
  instruments().storageDuration.record(secondsSince(startedAt), attributes);
}
