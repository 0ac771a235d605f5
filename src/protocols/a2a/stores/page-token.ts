/** A task's place in a listing. */
export interface Position {
  id: string;
  nanoseconds: bigint | undefined;
}

/** `JSON.stringify` with Python's escaping, for values that must match Python's byte for byte. */
export function pythonJson(value: unknown): string {
  return JSON.stringify(value).replace(
    /[\u007f-\uffff]/g,
    (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

/** The token that Python's SDK issues after this task, so that either host can continue the other's listing. */
export function encodePageToken({ id, nanoseconds }: Position): string {
  return Buffer.from(`{"ts":${nanoseconds ?? null},"id":${pythonJson(id)}}`).toString("base64url");
}

// The timestamp is beyond 2^53, where `JSON.parse` loses digits.
const TOKEN = /^\{"ts":(null|-?\d{1,30}),"id":(".+")\}$/s;

/** Older Python releases issued the id of the next page's first task. Any other text is read as such an id. */
export function decodePageToken(token: string): { after: Position } | { startAtId: string } {
  const text = Buffer.from(token, "base64url").toString();
  const [, timestamp, id] = TOKEN.exec(text) ?? [];
  if (timestamp === undefined || id === undefined) return { startAtId: text };
  try {
    return { after: { id: JSON.parse(id), nanoseconds: timestamp === "null" ? undefined : BigInt(timestamp) } };
  } catch {
    return { startAtId: text };
  }
}
