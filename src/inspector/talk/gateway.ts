import { READERS, readInto } from "../../client/read.js";
import type { Reply } from "../../client/reply.js";
import { type AgentView, taskState } from "../view.js";
import type { Conversation, Turn } from "./conversation.js";

export interface Caller {
  agent: AgentView;
  user: string;
}

export interface GatewayRequest {
  /** Without one, the request is a GET. */
  body?: string | FormData;
  headers?: Record<string, string>;
  /** Without it, a request that names no context or conversation starts a new sandbox. */
  sessionId?: string | undefined;
  signal?: AbortSignal;
}

/** What a protocol needs for one turn. It writes to `turn` and `conversation`, and then calls `changed`. */
export interface Exchange extends Caller {
  conversation: Conversation;
  turn: Turn;
  /** Whether the card offers streaming, once it has been read. */
  streams(): Promise<boolean>;
  signal: AbortSignal;
  changed(): void;
}

/** How the page talks on one protocol. Each method reads its reply into the turn. */
export interface Wire {
  /** @param answers The paused reply that the message answers. */
  send(exchange: Exchange, answers: Reply | undefined): Promise<void>;
  /** Asks after a turn whose reply is not open. */
  follow(exchange: Exchange): Promise<void>;
  cancel(exchange: Exchange): Promise<void>;
}

/** Calls a public route as any client would. `path` follows `protocols/`. */
export function callGateway({ agent, user }: Caller, path: string, request: GatewayRequest = {}): Promise<Response> {
  const { body, sessionId, signal } = request;
  const url = new URL(`${agent.endpoint}/protocols/${path}`, location.origin);
  url.searchParams.set("api-version", "v1");
  if (sessionId) url.searchParams.set("agent_session_id", sessionId);
  // `fetch` takes a header as bytes, one for each character.
  const authorization = `Bearer ${String.fromCharCode(...new TextEncoder().encode(user))}`;
  const type = typeof body === "string" && { "content-type": "application/json" };
  const headers = { authorization, ...type, ...request.headers };
  return fetch(url, {
    method: body === undefined ? "GET" : "POST",
    headers,
    body: body ?? null,
    signal: signal ?? null,
  });
}

/** Sends the request that carries a turn's message, and reads its reply. */
export async function sendTurn(exchange: Exchange, path: string, request: GatewayRequest): Promise<void> {
  const { turn, signal } = exchange;
  const headers = { ...request.headers, "x-ms-client-request-id": turn.id };
  const response = await callGateway(exchange, path, { ...request, headers, signal });
  turn.callId = response.headers.get("apim-request-id") ?? undefined;
  turn.sessionId = response.headers.get("x-agent-session-id") ?? undefined;
  await showReply(exchange, response, true);
}

/** Sends a request about a turn to the turn's own sandbox, and reads its reply. */
export async function askAbout(exchange: Exchange, path: string, request: GatewayRequest = {}): Promise<void> {
  const { turn, signal } = exchange;
  await showReply(
    exchange,
    await callGateway(exchange, path, { sessionId: turn.sessionId, ...request, signal }),
    false,
  );
}

async function showReply(
  { conversation, turn, changed }: Exchange,
  response: Response,
  isTurn: boolean,
): Promise<void> {
  const reader = new READERS[conversation.protocol]();
  const { reply } = reader;
  reply.taskId = response.headers.get("x-agent-invocation-id") ?? turn.reply?.taskId;
  for await (const _ of readInto(reader, response, isTurn)) {
    // The reply to a cancel may leave out what had been said.
    if (reply.state === "canceled") {
      if (reply.parts.length === 0) reply.parts = turn.reply?.parts ?? [];
      reply.question ??= turn.reply?.question;
    }
    Object.assign(turn, {
      reply,
      remark: undefined,
      state: reply.state === "accepted" ? "working" : taskState(reply.state),
    });
    changed();
  }
}

/** The conversation's id on this emulator, which is made when it is first needed. */
export async function remoteId(
  exchange: Exchange,
  make: () => string | Promise<string> = () => crypto.randomUUID(),
): Promise<string> {
  const { conversation, turn } = exchange;
  if (conversation.remote?.instance !== turn.instance)
    conversation.remote = { id: await make(), instance: turn.instance };
  exchange.changed();
  return conversation.remote.id;
}
