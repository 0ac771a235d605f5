// JSON-RPC as the gateway reads it. The host's reader is what the emulator tests, so it is not used here.
import * as v from "valibot";
import { jsonIn } from "../../../host/fields.js";

const ID = v.nullish(v.union([v.string(), v.pipe(v.number(), v.safeInteger())]), null);
const REQUEST = v.object({
  jsonrpc: v.literal("2.0"),
  id: ID,
  method: v.pipe(v.string(), v.nonEmpty()),
  params: v.optional(v.unknown()),
});

export type Version = "1.0" | "0.3";
export type RpcRequest = v.InferOutput<typeof REQUEST>;

export interface RpcError {
  code: number;
  message: string;
  data?: unknown;
}

export type RpcReply = { jsonrpc: "2.0"; id: RpcRequest["id"] } & ({ result: unknown } | { error: RpcError });

export function errorReply(id: RpcRequest["id"], error: RpcError): RpcReply {
  return { jsonrpc: "2.0", id, error };
}

/** The one request in a body, or the reply that refuses it. `text` is absent for a body that is not UTF-8. */
export function readRequest(text: string | undefined): RpcRequest | RpcReply {
  const body = jsonIn(text ?? "");
  if (body === undefined) {
    return errorReply(null, {
      code: -32700,
      message: `The body is not ${text === undefined ? "UTF-8 text" : "JSON"}.`,
    });
  }
  const request = v.safeParse(REQUEST, body);
  if (request.success) return request.output;
  const { id } = v.parse(v.fallback(v.object({ id: ID }), { id: null }), body);
  return errorReply(id, { code: -32600, message: "The body must be one JSON-RPC 2.0 request, with a method." });
}
