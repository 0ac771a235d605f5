import { objectIn, textAt } from "../../host/fields.js";
import { newResponseId } from "../../protocols/responses/wire/ids.js";
import { Recent } from "../recent.js";
import { Refusal } from "../refusal.js";
import { newSessionId, sessionIdFor } from "../sessions/sessions.js";
import { requireOnVersion } from "./access.js";
import type { Call } from "./call.js";
import { Conversations } from "./conversations.js";
import { forward } from "./forward.js";
import type { Reply } from "./reply.js";
import { namedSession } from "./session-id.js";

const REMEMBERED = 10_000;

interface Binding {
  user: string;
  sessionId: string;
}

/** The Responses routes, and the conversations that the platform keeps for them. */
export class ResponsesGateway {
  readonly conversations: Conversations = new Conversations();
  readonly #responses = new Recent<string, Binding>(REMEMBERED);

  async create(call: Call): Promise<Reply> {
    requireOnVersion(call.platform.settings, "responses");
    const text = await call.text();
    const body = objectIn(text);
    if (!body) throw new Refusal("bad_request", "The body must be a JSON object.");
    const conversationId = textAt(body, "conversation") ?? textAt(body, "conversation", "id");
    const named = namedSession(body.agent_session_id);
    const sessionId = conversationId ? this.#bind(call, conversationId, named) : (named ?? newSessionId());
    const responseId = newResponseId({ conversationId, previousResponseId: textAt(body, "previous_response_id") });
    call.beginTurn();
    call.record.turnId = responseId;
    const sent = {
      protocol: "responses",
      path: `/responses${call.url.search}`,
      body: named ? text : withSession(text, sessionId),
      headers: { "x-agent-response-id": responseId },
    } as const;
    const reply = await forward(call, { id: sessionId, user: call.user, purpose: "Responses" }, sent);
    this.#responses.set(responseId, { user: call.user, sessionId });
    return reply;
  }

  /** Get, cancel, delete and the input items go to the session that made the response. */
  followUp(call: Call): Promise<Reply> {
    requireOnVersion(call.platform.settings, "responses");
    call.record.turnId = call.req.param("id");
    const made = this.#responses.get(call.record.turnId ?? "");
    const id = (made?.user === call.user && made.sessionId) || newSessionId();
    const path = call.url.pathname.replace(/^.*?\/protocols\/openai(\/v1)?/, "") + call.url.search;
    const session = { id, user: call.user, purpose: "Responses", disposable: true };
    return forward(call, session, { protocol: "responses", path });
  }

  /** A conversation stays with the session of its first turn, unless a request names another. */
  #bind(call: Call, conversationId: string, named: string | undefined): string {
    const { user, platform } = call;
    const conversation = this.conversations.find(call, conversationId);
    const id = named ?? conversation.sessionId ?? sessionIdFor(user, `conversation ${conversationId}`);
    // A session that is refused must not be bound.
    platform.sessions.open({ id, user, purpose: "Responses conversation" });
    conversation.sessionId ??= id;
    return id;
  }
}

/** Adds a last field to a JSON object's text. Parsing and writing it again would round its long numbers. */
function withSession(text: string, sessionId: string): string {
  const open = text.trimEnd().slice(0, -1).trimEnd();
  return `${open}${open.endsWith("{") ? "" : ","}"agent_session_id":${JSON.stringify(sessionId)}}`;
}
