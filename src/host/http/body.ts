import type { HonoRequest } from "hono";
import { HostError } from "../errors.js";

/** Reads a request body, and stops as soon as it is known to be over the limit. */
export async function readBody(request: HonoRequest, declaredLength: number, limit: number): Promise<Uint8Array> {
  if (declaredLength > limit) throw tooLarge(limit);
  let body: Uint8Array;
  try {
    // A body that middleware has read is in Hono's cache.
    const isBounded = declaredLength >= 0 || request.raw.bodyUsed;
    body = isBounded ? new Uint8Array(await request.arrayBuffer()) : await readUpTo(request.raw, limit);
  } catch {
    throw new HostError("invalid_body", "The request body ended early.");
  }
  if (body.length > limit) throw tooLarge(limit);
  return body;
}

async function readUpTo(request: Request, limit: number): Promise<Uint8Array> {
  const chunks: Uint8Array[] = [];
  let length = 0;
  // Canceling would close the socket before the refusal is sent.
  for await (const chunk of request.body?.values({ preventCancel: true }) ?? []) {
    chunks.push(chunk);
    length += chunk.length;
    if (length > limit) break;
  }
  return Buffer.concat(chunks);
}

function tooLarge(limit: number): HostError {
  return new HostError("body_too_large", `The request body is over the limit of ${limit} bytes (limits.bodyBytes).`);
}

const utf8 = new TextDecoder("utf-8", { fatal: true });

export function decodeText(bytes: Uint8Array): string {
  try {
    return utf8.decode(bytes);
  } catch {
    throw new HostError("invalid_body", "The request body is not UTF-8 text.");
  }
}
