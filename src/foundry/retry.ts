import type { JsonReply } from "../host/http/client.js";

/** How long a storage call may take. */
export interface RetryPolicy {
  attempts: number;
  /** One attempt, from asking for the token to the last byte of the reply. */
  attemptMilliseconds: number;
  /** All attempts and the waits between them. */
  totalMilliseconds: number;
  /** The longest first wait. It doubles with each attempt. */
  backOffMilliseconds: number;
}

export const RETRY_POLICY: RetryPolicy = {
  attempts: 5,
  // A third of `limits.writeRetrySeconds`, so that a write that hangs is tried again before its caller gives up.
  attemptMilliseconds: 5000,
  totalMilliseconds: 25_000,
  backOffMilliseconds: 100,
};

/** The wait after a failed attempt, counted from 1. The random part keeps callers from returning all at once. */
export function retryDelay(policy: RetryPolicy, attempt: number, reply: JsonReply["headers"] | undefined): number {
  const backOff = policy.backOffMilliseconds * 2 ** (attempt - 1) * (0.5 + Math.random() / 2);
  return backOff + Math.max(0, (reply && askedDelay(reply)) || 0);
}

/** `NaN` when the reply asks for none. */
function askedDelay(headers: JsonReply["headers"]): number {
  const milliseconds = headers.get("retry-after-ms") ?? headers.get("x-ms-retry-after-ms");
  if (milliseconds) return Number(milliseconds);
  const after = headers.get("retry-after") ?? "";
  if (/^[\d.]+$/.test(after)) return Number(after) * 1000;
  return Date.parse(after) - (Date.parse(headers.get("date") ?? "") || Date.now());
}
