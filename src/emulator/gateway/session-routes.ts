import { objectIn, textAt } from "../../host/fields.js";
import { Refusal } from "../refusal.js";
import type { Session } from "../sessions/session.js";
import { newSessionId } from "../sessions/sessions.js";
import type { Call } from "./call.js";
import { enterSession } from "./forward.js";
import { versionRecord } from "./records.js";
import { emptyReply, jsonReply, type Reply } from "./reply.js";

const STATUSES = { starting: "creating", running: "active", stopping: "idle", stopped: "idle", failed: "failed" };

/** It answers once the sandbox is ready. */
export async function createSession(call: Call): Promise<Reply> {
  const { settings } = call.platform;
  const body = objectIn(await call.text());
  versionRecord(settings, textAt(body, "version_indicator", "agent_version") ?? settings.version);
  const id = textAt(body, "agent_session_id") ?? newSessionId();
  const [session] = await enterSession(call, { id, user: call.user, purpose: "Created by its caller" });
  return jsonReply(sessionRecord(session, call), 201);
}

export function listSessions(call: Call): Reply {
  const own = call.platform.sessions.list().filter(({ user }) => user === call.user);
  const data = own.reverse().map((session) => sessionRecord(session, call));
  return jsonReply({ object: "list", data, first_id: own[0]?.id, last_id: own.at(-1)?.id, has_more: false });
}

export function getSession(call: Call): Reply {
  return jsonReply(sessionRecord(ownSession(call, call.req.param("id")), call));
}

export async function deleteSession(call: Call): Promise<Reply> {
  await call.platform.sessions.delete(ownSession(call, call.req.param("id")));
  return emptyReply();
}

/** The path ends in `ID:stop`. */
export async function stopSession(call: Call): Promise<Reply> {
  await ownSession(call, /^(.*):stop$/.exec(call.req.param("id") ?? "")?.[1]).halt("Its caller stopped it.");
  return emptyReply();
}

export function ownSession({ platform, user }: Call, id = ""): Session {
  const session = platform.sessions.find(id, user);
  if (!session) throw new Refusal("not_found", "The session was not found.");
  return session;
}

function sessionRecord({ id, createdAt, view }: Session, { platform }: Call): object {
  return {
    agent_session_id: id,
    version_indicator: { type: "version_ref", agent_version: platform.settings.version },
    status: STATUSES[view.status],
    created_at: Math.floor(createdAt / 1000),
    last_accessed_at: Math.floor(view.lastUsedAt / 1000),
  };
}
