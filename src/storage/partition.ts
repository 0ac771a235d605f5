import { hash } from "node:crypto";
import { currentScope } from "../host/context.js";

/** A name for any text: short, and unique also where case and Unicode form make no difference. */
export function hashedName(text: string): string {
  return hash("sha256", text);
}

/**
 * Names the part of a store that the current caller sees, on files and in PostgreSQL. Only Foundry can tell whose a
 * call id is, so here each one is a caller of its own.
 */
export function currentPartition(userIsolation: boolean): string {
  if (!userIsolation) return "shared";
  const { userId, callId } = currentScope().ids;
  if (userId) return `user-${hashedName(userId)}`;
  return callId ? `call-${hashedName(callId)}` : "anonymous";
}
