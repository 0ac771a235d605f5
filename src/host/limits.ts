import { getHeapStatistics } from "node:v8";
import { ConfigError } from "./errors.js";

/** Bounds on what callers and agents can make the host hold or wait for. */
export interface Limits {
  /** Size of a request body. Default: 10 MiB. */
  bodyBytes: number;
  /** Nesting of a JSON body. Default: 64. */
  jsonDepth: number;
  /** Values in one JSON body or input. A field of a form counts as ten. Default: 50,000. */
  jsonValues: number;
  /** All output of one run. Default: 32 MiB. */
  outputBytes: number;
  /** Bodies and replies in memory, over all requests. Default: 1/24 of the heap's limit. */
  bufferedBytes: number;
  /** Runs in progress, over all protocols. Default: 10,000. */
  concurrentRuns: number;
  /** Output waiting for one subscriber that is not catching up. Default: 16 MiB. */
  subscriberBytes: number;
  /** Silence after an executor has returned without ending its turn. Default: 30. */
  silenceSeconds: number;
  /** Retrying a write that a caller is waiting for. Default: 15. */
  writeRetrySeconds: number;
  /** One check of `GET /health`. Default: 5. */
  healthSeconds: number;
  /** Draining at shutdown, and again the shutdown callbacks. Default: the variable's value, else 10. */
  shutdownSeconds: number;
}

// Node runs a longer timer at once.
const LONGEST_TIMER_SECONDS = 2_147_483;

export function resolveLimits(given: Partial<Limits> | undefined, shutdownSeconds: number): Limits {
  const limits: Limits = {
    bodyBytes: 10 * 1024 * 1024,
    jsonDepth: 64,
    jsonValues: 50_000,
    outputBytes: 32 * 1024 * 1024,
    // A body is copied several times on its way to the agent and the store, and a character can take two bytes.
    bufferedBytes: Math.floor(getHeapStatistics().heap_size_limit / 24),
    concurrentRuns: 10_000,
    subscriberBytes: 16 * 1024 * 1024,
    silenceSeconds: 30,
    writeRetrySeconds: 15,
    healthSeconds: 5,
    shutdownSeconds,
  };
  for (const [name, value] of Object.entries(given ?? {})) {
    if (value === undefined) continue;
    if (!Object.hasOwn(limits, name)) {
      throw new ConfigError(`limits.${name} does not exist. The limits are ${Object.keys(limits).join(", ")}.`);
    }
    if (typeof value !== "number" || !(value > 0 || (value === 0 && name === "shutdownSeconds"))) {
      throw new ConfigError(`limits.${name} must be a positive number, but it is ${value}.`);
    }
    limits[name as keyof Limits] = name.endsWith("Seconds") ? Math.min(value, LONGEST_TIMER_SECONDS) : value;
  }
  return limits;
}
