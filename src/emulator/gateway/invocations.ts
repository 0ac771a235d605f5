import { newSessionId } from "../sessions/sessions.js";
import { requireOnVersion } from "./access.js";
import type { Call } from "./call.js";
import { forward } from "./forward.js";
import type { Reply } from "./reply.js";
import { namedSession } from "./session-id.js";

/** Only the query selects a session on Invocations. */
export async function serveInvocations(call: Call): Promise<Reply> {
  requireOnVersion(call.platform.settings, "invocations");
  const { pathname, search, searchParams } = call.url;
  const path = pathname.replace(/^.*?\/endpoint\/protocols/, "");
  const id = namedSession(searchParams.get("agent_session_id")) ?? newSessionId();
  const session = { id, user: call.user, purpose: "Invocations", disposable: path !== "/invocations" };
  if (path === "/invocations") call.beginTurn();
  call.record.turnId = call.req.param("id");
  const body = call.req.method === "POST" ? await call.body() : undefined;
  return forward(call, session, { protocol: "invocations", path: path + search, body });
}
