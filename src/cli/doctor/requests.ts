import { setTimeout as sleep } from "node:timers/promises";
import { onInterrupt } from "../interrupts.js";
import { type FoundCard, routeOf } from "../remote/card.js";
import { RemoteError } from "../remote/client.js";
import { GRANT_ROLE } from "../remote/diagnosis.js";
import { sendInvocations } from "../remote/invocations.js";
import { sendResponses } from "../remote/responses.js";
import { note } from "../terminal.js";
import { probeA2A, type RouteName } from "./a2a.js";
import type { Records } from "./records.js";
import { createSession, deleteSessions } from "./sessions.js";
import { checkTaskService } from "./task-service.js";
import { type Requests, reportTurn } from "./turns.js";
import type { Visit } from "./visit.js";

const SENDERS = [
  ["responses", sendResponses],
  ["invocations", sendInvocations],
] as const;

/** Sends one real request a protocol, and gives the A2A route that works. It cleans up after Ctrl-C too. */
export async function sendRequests(
  visit: Visit,
  records: Records,
  card: FoundCard | undefined,
  text: string,
): Promise<RouteName | undefined> {
  note(`Now sending real requests with the message ${JSON.stringify(text.slice(0, 100))}.`);
  note("They run the agent and start Foundry sessions, which are deleted afterwards.");
  const interrupted = new AbortController();
  const stopListening = onInterrupt(() => interrupted.abort(new Error("interrupted")));

  const session = await createSession(visit);
  const sessionId = session instanceof RemoteError ? undefined : session;
  visit.seen.sessionId = sessionId;
  const { signal } = interrupted;
  const requests: Requests = {
    async send(label, how) {
      const sent = await visit.ask(label, (client) => how(client.until(signal), { text, sessionId }));
      signal.throwIfAborted();
      return sent;
    },
  };
  try {
    // After any other refusal the requests may still work, each in a session of its own.
    if (session instanceof RemoteError && [424, 429, undefined].includes(session.attempt.status)) {
      return void visit.fail("session", session);
    }
    await probeOthers(visit, requests, records, card !== undefined);
    const route = await probeA2A(visit, requests, card && routeOf(card), records);
    await checkTaskService(visit, sessionId, records.served !== undefined);
    return route;
  } catch (error) {
    if (!signal.aborted) throw error;
    note("Cleaning up, which takes a moment.");
    // The request that was cut off may still be on its way, and would start its session again after the clean-up.
    await sleep(1000);
    return void visit.report({
      step: "requests",
      status: "error",
      code: "interrupted",
      detail: "The run was interrupted.",
    });
  } finally {
    await deleteSessions(visit, sessionId);
    stopListening();
  }
}

async function probeOthers(
  visit: Visit,
  requests: Requests,
  { served, enabled }: Records,
  hasCard: boolean,
): Promise<void> {
  let absent = 0;
  for (const [name, send] of SENDERS) {
    if (served?.includes(name) === false || enabled?.includes(name) === false) {
      visit.skip(name, "It is not on both the version and the endpoint.");
      continue;
    }
    const sent = await requests.send(`Sending on ${name}`, (client, turn) =>
      send(client, visit.target.routes[name], turn),
    );
    if (!served && sent instanceof RemoteError && sent.attempt.status === 404) {
      absent++;
      visit.skip(name, "It is not enabled, or hidden from this caller. [HTTP 404]");
    } else if (reportTurn(visit, name, sent) && name === "responses" && sent.taskId && visit.isReporting) {
      const url = `${visit.target.foundry.endpoint}/protocols/openai/responses/${encodeURIComponent(sent.taskId)}`;
      visit.seen.response = await visit.rest("Reading the response back", "GET", url);
    }
  }
  if (hasCard || absent < SENDERS.length) return;
  const detail =
    "Every route answers 404, and the records cannot be read: the caller has no role, or the URL is wrong.";
  visit.report({ step: "role", status: "error", code: "no-role", detail, next: GRANT_ROLE });
}
