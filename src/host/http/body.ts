import type { IncomingMessage } from "node:http";
import type { HonoRequest } from "hono";
import { HostError } from "../errors.js";
import { finishesWithin } from "../time.js";
import type { BufferClaim } from "./buffers.js";

// A longer body is counted as it arrives, so that a stalled upload takes no room for what it has not sent.
const READ_AT_ONCE_BYTES = 64 * 1024;
const DISCARD_MILLISECONDS = 2000;

type ArrivedMessage = IncomingMessage & { rawBody?: Buffer; _dumpAndCloseReadable?(): void };

/** Takes a body that has come whole, without the events of a stream. Hono still finds it, since it looks for `rawBody`. */
export function takeArrived(incoming: ArrivedMessage): Uint8Array | undefined {
  if (!incoming.complete || incoming.readableLength === 0) return undefined;
  incoming.rawBody = incoming.read(incoming.readableLength) as Buffer;
  // A newer Node ends a request that has no body in this way, which spares three ticks.
  incoming._dumpAndCloseReadable?.();
  return incoming.rawBody;
}

/** Reads a request body, and stops as soon as it is known to be over the limit, or the claim has no room for it. */
export async function readBody(
  request: HonoRequest,
  declaredLength: number,
  bodyBytes: number,
  claim?: BufferClaim,
  arrived?: Uint8Array,
): Promise<Uint8Array> {
  if (declaredLength > bodyBytes) throw tooLarge(bodyBytes);
  let body: Uint8Array;
  try {
    if (declaredLength > 0) claim?.check(declaredLength);
    // A body that middleware has read is in Hono's cache.
    if (arrived || declaredLength <= READ_AT_ONCE_BYTES || request.raw.bodyUsed) {
      body = arrived ?? new Uint8Array(await request.arrayBuffer());
      if (body.length > bodyBytes) throw tooLarge(bodyBytes);
      if (body.length > 0) claim?.take(body.length);
    } else body = await readChunks(request.raw, bodyBytes, claim);
  } catch (error) {
    if (!(error instanceof HostError)) throw new HostError("invalid_body", "The request body ended early.");
    // Many clients read no reply until they have sent everything, and would see a broken pipe instead of the 429.
    if (error.code === "too_many_bytes") await finishesWithin(discard(request.raw, bodyBytes), DISCARD_MILLISECONDS);
    throw error;
  }
  const parsed = parsedBytes(body);
  if (parsed > 0) claim?.take(parsed);
  return body;
}

async function readChunks(request: Request, limit: number, claim?: BufferClaim): Promise<Uint8Array> {
  const chunks: Uint8Array[] = [];
  let length = 0;
  try {
    // Canceling would close the socket before the refusal is sent.
    for await (const chunk of request.body?.values({ preventCancel: true }) ?? []) {
      if (length + chunk.length > limit) throw tooLarge(limit);
      claim?.take(chunk.length);
      chunks.push(chunk);
      length += chunk.length;
    }
  } catch (error) {
    // At once, so that uploads that fill the pool together are not all refused.
    claim?.add(-length);
    throw error;
  }
  return Buffer.concat(chunks);
}

async function discard(request: Request, limit: number): Promise<void> {
  let length = 0;
  try {
    for await (const chunk of request.body?.values({ preventCancel: true }) ?? []) {
      length += chunk.length;
      if (length > limit) return;
    }
  } catch {
    // The body has been read already, or its sender has left.
  }
}

const FREE_VALUES = 1000;
const MOST_VALUES = 50_000;
const VALUE_BYTES = 64;
const COMMA = 0x2c;

/** An estimate of what many small JSON values add once they are parsed. Commas find them inside strings too. */
function parsedBytes(body: Uint8Array): number {
  if (body.length < FREE_VALUES) return 0;
  let values = 0;
  for (let at = body.indexOf(COMMA); at >= 0 && values < MOST_VALUES; at = body.indexOf(COMMA, at + 1)) values++;
  return (values - FREE_VALUES) * VALUE_BYTES;
}

function tooLarge(limit: number): HostError {
  return new HostError("body_too_large", `The request body is over the limit of ${limit} bytes (limits.bodyBytes).`);
}
