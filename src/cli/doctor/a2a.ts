import { getTask, sendA2A } from "../remote/a2a.js";
import type { A2ARoute } from "../remote/card.js";
import { RemoteError } from "../remote/client.js";
import type { Outcome } from "../remote/turn.js";
import type { Records } from "./records.js";
import { type Requests, reportTurn } from "./turns.js";
import type { Visit } from "./visit.js";

export type RouteName = "native" | "bridge" | "invocations";

export const ROUTE_NAMES: Record<RouteName, string> = {
  native: "natively, with calls passed to the container's /a2a",
  bridge: "through Foundry's bridge to Responses, with text only and no streaming",
  invocations: "over the Invocations route, which the card does not advertise",
};

/** Tries the card's route, if there is one, and then the way round it, and gives the one that carried a message. */
export async function probeA2A(
  visit: Visit,
  requests: Requests,
  route: A2ARoute | undefined,
  records: Records,
): Promise<RouteName | undefined> {
  const send = (label: string, to: A2ARoute) => requests.send(label, (client, turn) => sendA2A(client, to, turn));
  if (route) {
    const sent = await send("Sending on A2A", route);
    if (reportTurn(visit, "a2a", sent)) {
      await probeGetTask(visit, route, sent);
      if (isBridged(sent, records)) return "bridge";
      if (visit.isReporting) await probeStream(visit, requests, route);
      return "native";
    }
    if (!(sent instanceof RemoteError) || (sent.code !== -32099 && sent.code !== -32009)) return undefined;
  }
  const isInvocable = visit.results.some(
    ({ step, status, code }) => step === "invocations" && (status === "pass" || code === "bad-input"),
  );
  if (route ? records.enabled?.includes("invocations") === false : !isInvocable) return undefined;

  const wayRound = { url: visit.target.routes.invocations };
  const sent = await send("Sending A2A over Invocations", wayRound);
  if (sent instanceof RemoteError) {
    return void visit.skip("a2a over invocations", "It is not served. The option viaInvocations turns it on.");
  }
  if (!reportTurn(visit, "a2a over invocations", sent)) return undefined;
  await probeGetTask(visit, wayRound, sent);
  return "invocations";
}

/** Asks for a stream whatever the card offers, since the gateway writes that part of the card. */
async function probeStream(visit: Visit, requests: Requests, route: A2ARoute): Promise<void> {
  const first = visit.attempts.length;
  const sent = await requests.send("Streaming on A2A", (client, turn) =>
    sendA2A(client, { ...route, streams: true }, { ...turn, stream: true }),
  );
  const attempt = visit.attempts[first];
  if (attempt) visit.seen.stream = sent instanceof RemoteError ? sent : { attempt };
}

/** The version's `a2a` entry selects native mode. Without the record, the bridge is known by its ids. */
function isBridged({ taskId = "", contextId = "" }: Outcome, { served }: Records): boolean {
  const hasBridgeIds = /^(ca)?resp_/.test(taskId) && contextId.startsWith("ctxt_");
  return hasBridgeIds || served?.includes("a2a") === false;
}

/** It names no session, as no client would, so it shows whether another sandbox can find the task. */
async function probeGetTask(visit: Visit, route: A2ARoute, { taskId }: Outcome): Promise<void> {
  if (!taskId) return visit.skip("GetTask", "The agent answered with a message, and made no task.");
  const task = await visit.ask("Reading the task back", (client) => getTask(client, route, taskId));
  if (!(task instanceof RemoteError)) return visit.pass("GetTask", "The task can be read back.");
  if (task.code !== -32001) return visit.fail("GetTask", task);
  const detail =
    "The task is gone: GetTask can reach another sandbox, and the agent keeps tasks in memory or on disk. [-32001]";
  const next = "keep tasks in FoundryTaskStore, the default when hosted, then run azd deploy";
  visit.report({ step: "GetTask", status: "error", code: "task-lost", detail, next });
}
