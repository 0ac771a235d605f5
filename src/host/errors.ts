/** Who is at fault, as Foundry reads it from the `x-platform-error-source` header. */
export type ErrorSource = "user" | "platform" | "upstream";

/** A setting or option that the host cannot start with. */
export class ConfigError extends Error {
  override name = "ConfigError";
}

const CATALOGUE = {
  invalid_body: { status: 400, source: "user" },
  invalid_json: { status: 400, source: "user" },
  json_too_deep: { status: 400, source: "user" },
  json_inexact: { status: 400, source: "user" },
  too_many_values: { status: 400, source: "user" },
  invalid_id: { status: 400, source: "user" },
  origin_not_allowed: { status: 403, source: "user" },
  caller_unknown: { status: 403, source: "platform" },
  body_too_large: { status: 413, source: "user" },
  too_many_runs: { status: 429, source: "platform" },
  too_many_bytes: { status: 429, source: "platform" },
  shutting_down: { status: 503, source: "platform" },
  storage_unavailable: { status: 503, source: "platform" },
} as const satisfies Record<string, { status: number; source: ErrorSource }>;

export type HostErrorCode = keyof typeof CATALOGUE;

/** A refusal by the host. Its message is written for the caller; each protocol puts it into its own error shape. */
export class HostError extends Error {
  override name = "HostError";
  readonly code: HostErrorCode;
  readonly status: number;

  constructor(code: HostErrorCode, message: string) {
    super(message);
    this.code = code;
    this.status = CATALOGUE[code].status;
  }
}

export function shuttingDown(): HostError {
  return new HostError("shutting_down", "The agent is shutting down. Try again.");
}

export function storageUnavailable(): HostError {
  return new HostError("storage_unavailable", "The agent's storage is unavailable. Try again.");
}

/** The reason on a request context's `signal`. It is named like the one that `AbortController` makes. */
export class Interruption extends Error {
  override name = "AbortError";
  readonly code: "canceled" | "caller_left" | "shutdown" | "abandoned";

  constructor(code: Interruption["code"], message: string) {
    super(message);
    this.code = code;
  }
}

/** An error with this property set to `true` is the fault of Foundry's infrastructure, not of the agent. */
export const PLATFORM_FAULT = "Azure.AI.AgentServer.PlatformError";

export function errorSource(error: unknown): ErrorSource {
  if (error instanceof HostError) return CATALOGUE[error.code].source;
  return error instanceof Error && Reflect.get(error, PLATFORM_FAULT) === true ? "platform" : "upstream";
}

/** The refusal that an error stands for: a `HostError` itself, and 503 for a fault of the platform that will pass. */
export function refusalFor(error: unknown): HostError | undefined {
  if (error instanceof HostError) return error;
  if (errorSource(error) !== "platform" || Object(error).transient !== true) return undefined;
  return storageUnavailable();
}

const DETAIL_LENGTH = 2048;
const CUT = "...[truncated]";

/** The value of `x-platform-error-detail`. */
export function errorDetail(error: Error): string {
  const detail = `${error.name}: ${error.message}`;
  const bounded = detail.length > DETAIL_LENGTH ? detail.slice(0, DETAIL_LENGTH - CUT.length) + CUT : detail;
  return bounded.replace(/[^\x20-\x7e]/g, " ").trim();
}
