import { randomUUID } from "node:crypto";
import { TRIAL_SESSION_PREFIX } from "../../foundry/task-service.js";
import { textAt } from "../../host/fields.js";
import { SESSION_ID_HEADER } from "../../host/http/headers.js";
import { RemoteError } from "../remote/client.js";
import type { Visit } from "./visit.js";

/** A session costs compute and quota, so the requests share one. */
export async function createSession(visit: Visit): Promise<string | undefined | RemoteError> {
  const body = { agent_session_id: TRIAL_SESSION_PREFIX + randomUUID() };
  const reply = await visit.rest("Starting a session", "POST", `${visit.target.foundry.endpoint}/sessions`, body);
  return reply instanceof RemoteError ? reply : (textAt(reply.body, "agent_session_id") ?? textAt(reply.body, "id"));
}

/** Deletes the sessions that this run's own requests were given. Listing the caller's would find others' too. */
export async function deleteSessions(visit: Visit, created: string | undefined): Promise<void> {
  const posts = visit.attempts.filter(({ method }) => method === "POST");
  const ids = new Set(
    [created, ...posts.map(({ headers }) => headers?.get(SESSION_ID_HEADER))].flatMap((id) => id || []),
  );
  const left: string[] = [];
  for (const id of ids) {
    const url = `${visit.target.foundry.endpoint}/sessions/${encodeURIComponent(id)}`;
    const reply = await visit.rest("Deleting a session", "DELETE", url);
    if (reply instanceof RemoteError && reply.attempt.status !== 404) left.push(id);
  }
  const warn = (detail: string, next: string) =>
    visit.report({ step: "clean-up", status: "warning", code: "sessions-left", detail, next });
  const isUnanswered = !created && posts.some(({ status }) => status === undefined);
  if (isUnanswered) {
    const detail = "A request got no reply, so a session that it started cannot be named. It stops when idle.";
    warn(detail, `GET ${visit.target.foundry.endpoint}/sessions?api-version=v1`);
  }
  if (left.length > 0) {
    const detail = `These sessions could not be deleted, and stop when idle: ${left.join(", ")}.`;
    warn(detail, `DELETE ${visit.target.foundry.endpoint}/sessions/ID?api-version=v1`);
  } else if (ids.size > 0) {
    visit.pass("clean-up", `Deleted the ${ids.size > 1 ? `${ids.size} sessions` : "session"} that this run made.`);
  } else if (!isUnanswered) visit.skip("clean-up", "No reply named a session.");
}
