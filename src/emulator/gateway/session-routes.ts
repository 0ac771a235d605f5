import { on } from "node:events";
import { textAt } from "../../host/fields.js";
import type { EmulatorEvent } from "../journal/events.js";
import { Refusal } from "../refusal.js";
import type { Session } from "../sessions/session.js";
import { newSessionId } from "../sessions/sessions.js";
import type { Call } from "./call.js";
import { enterSession } from "./forward.js";
import { requestedPage } from "./paging.js";
import { statusOf } from "./records.js";
import { emptyReply, jsonReply, type Reply, unixTime } from "./reply.js";
import { namedSession } from "./session-id.js";

const UNUSED_SECONDS = 30 * 86_400;
const STATUSES = { starting: "creating", running: "active", stopping: "idle", stopped: "idle", failed: "failed" };

/** It answers once the sandbox is ready. */
export async function createSession(call: Call): Promise<Reply> {
  const { settings } = call.platform;
  const body = await call.object();
  const version = textAt(body, "version_indicator", "agent_version") ?? settings.version;
  const id = namedSession(body.agent_session_id) ?? newSessionId();
  const [session] = await enterSession(call, { id, user: call.user, purpose: "Created by its caller", version });
  return jsonReply(sessionRecord(session), 201);
}

export function listSessions(call: Call): Reply {
  const own = call.platform.sessions.list().filter(({ user }) => user === call.user);
  return jsonReply(requestedPage(call, own.map(sessionRecord), (session) => session.agent_session_id));
}

export function getSession(call: Call): Reply {
  return jsonReply(sessionRecord(ownSession(call, call.req.param("id"))));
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

/** The path ends in `ID:logstream`. It sends the program's latest lines, and then each new one until the caller leaves. */
export function streamSessionLog(call: Call): Reply {
  const { platform, req, ended } = call;
  statusOf(platform.settings, req.param("version") ?? platform.settings.version);
  const { id, output } = ownSession(call, /^(.*):logstream$/.exec(req.param("id") ?? "")?.[1]);
  const earlier = [...output];
  const reports = on(platform.journal.changes, "report", { signal: ended }) as AsyncIterable<[EmulatorEvent]>;
  const frame = (message: string) => {
    const line = { timestamp: new Date().toISOString(), stream: "stdout", message };
    return Buffer.from(`event: log\ndata: ${JSON.stringify(line)}\n\n`);
  };
  async function* frames(): AsyncGenerator<Buffer> {
    yield* earlier.map(frame);
    for await (const [event] of reports) {
      if (event.type !== "output") continue;
      if (event.sandbox.agent === platform.settings.name && event.sandbox.sessionId === id) yield frame(event.line);
    }
  }
  // The stream has no end, so a caller who leaves is no problem to report.
  call.isAnswered = true;
  return { status: 200, headers: { "content-type": "text/event-stream" }, body: frames() };
}

export function ownSession({ platform, user }: Call, id: string | undefined): Session {
  const session = platform.sessions.find(namedSession(id) ?? "", user);
  if (!session) throw new Refusal("not_found", "The session was not found.");
  return session;
}

function sessionRecord({ id, version, createdAt, view }: Session) {
  return {
    agent_session_id: id,
    version_indicator: { type: "version_ref", agent_version: version },
    status: STATUSES[view.status],
    created_at: unixTime(createdAt),
    last_accessed_at: unixTime(view.lastUsedAt),
    expires_at: unixTime(view.lastUsedAt) + UNUSED_SECONDS,
  };
}
