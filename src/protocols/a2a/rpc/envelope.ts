import { A2A_ERROR_CODE } from "@a2a-js/sdk/errors";
import { isJsonObject } from "../../../host/json.js";

export type RpcId = string | number | null;

export interface RpcRequest {
  /** A request without an id is a notification, which gets no answer. */
  id: RpcId | undefined;
  method: string;
  params: unknown;
}

export interface RpcError {
  code: number;
  message: string;
  data?: unknown;
}

export interface RpcReply {
  jsonrpc: string;
  id: RpcId;
  result?: unknown;
  error?: RpcError;
}

export function errorReply(id: RpcId | undefined, error: RpcError): RpcReply {
  return { jsonrpc: "2.0", id: id ?? null, error };
}

/** Reads a parsed body as one JSON-RPC request, or gives the reply that refuses it. */
export function readEnvelope(body: unknown): RpcRequest | RpcReply {
  const invalid = (id: RpcId | undefined, message: string) =>
    errorReply(id, { code: A2A_ERROR_CODE.INVALID_REQUEST, message });
  if (Array.isArray(body)) return invalid(null, "Batches are not supported. Send one JSON-RPC request.");
  if (!isJsonObject(body)) return invalid(null, "The body must be a JSON-RPC request object.");
  const { jsonrpc, id, method, params } = body;
  if (!isId(id)) return invalid(null, '"id" must be a string, a whole number or null.');
  if (jsonrpc !== "2.0") return invalid(id, '"jsonrpc" must be "2.0".');
  if (typeof method !== "string" || method === "") return invalid(id, '"method" must be the name of a method.');
  return { id, method, params };
}

function isId(id: unknown): id is RpcId | undefined {
  return id === undefined || id === null || typeof id === "string" || Number.isSafeInteger(id);
}
