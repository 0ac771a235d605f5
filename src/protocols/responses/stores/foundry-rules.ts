// What Foundry's Responses storage is reported or assumed to do. See docs/reference/unverified.md.

/** The `limit` that asks for a whole history. */
export const NO_LIMIT = -1;
/** How many items one request may ask for. */
export const BATCH_SIZE = 100;
/** The limits on stored metadata, in which the host's own pair counts. */
export const METADATA = { pairs: 16, keyLength: 64, valueLength: 512 };
/** The values of `incomplete_details.reason` that it takes. */
export const INCOMPLETE_REASONS = ["max_output_tokens", "content_filter"];

/** What the service said when it refused a request. */
export interface ServiceRefusal {
  status?: number | undefined;
  code?: unknown;
  message?: unknown;
}

/** Whether a create was refused for its id. Some of these refusals have no code, so the wording is the last resort. */
export function isDuplicate({ status, code, message }: ServiceRefusal): boolean {
  if (status !== 400) return status === 409;
  return /^(conflict|already_exists|duplicate)$/i.test(String(code)) || /already exists/i.test(String(message));
}

/** Whether an update was refused because the response has ended or is gone. */
export function isTooLate({ status = 0 }: ServiceRefusal): boolean {
  return [400, 404, 409].includes(status);
}
