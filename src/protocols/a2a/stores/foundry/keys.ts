import { hash } from "node:crypto";
import type { ServerCallContext } from "@a2a-js/sdk/server";
import { callerOf } from "../../rpc/call.js";
import { pythonJson } from "../page-token.js";

export const OWNER_TAG = "a2a_owner";
export const CONTEXT_TAG = "agent_host_context";
const MAX_KEY_LENGTH = 128;

/** Callers known only by call id all have the same owner. The service keeps them apart. */
export function ownerOf(context: ServerCallContext): string {
  const { platformUserId = null, userName } = callerOf(context);
  return sha256(pythonJson([platformUserId, context.tenant ?? "", userName]));
}

export function keyOf(owner: string, taskId: string): string {
  const key = `${owner}:${Buffer.from(taskId).toString("base64url")}`;
  return key.length <= MAX_KEY_LENGTH ? key : sha256(`${owner}:${taskId}`);
}

export function contextTag(owner: string, contextId: string): string {
  return sha256(`${owner}:${contextId}`).slice(0, 32);
}

export function sha256(text: string): string {
  return hash("sha256", text);
}
