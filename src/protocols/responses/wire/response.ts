import { type AgentReference, type ResponseObject, unixSeconds } from "./objects.js";
import type { CreateRequest } from "./request.js";

/** Foundry's storage fails a response that names no agent. */
export const DEFAULT_AGENT: AgentReference = { type: "agent_reference", name: "server-default-agent" };

/** A response as it starts. */
export function initialResponse(request: CreateRequest, sessionId: string): ResponseObject {
  return {
    id: request.responseId,
    response_id: request.responseId,
    object: "response",
    created_at: unixSeconds(),
    status: "in_progress",
    model: request.model,
    background: request.background,
    output: [],
    metadata: request.metadata,
    agent_session_id: sessionId,
    agent_reference: request.agentReference ?? DEFAULT_AGENT,
    previous_response_id: request.previousResponseId,
    conversation: request.conversationId ? { id: request.conversationId } : undefined,
  };
}
