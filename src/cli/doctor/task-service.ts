import { setTimeout as sleep } from "node:timers/promises";
import { FEATURE_HEADER, SOURCE_TYPE, TRIAL_SESSION_PREFIX } from "../../foundry/task-service.js";
import { listAt } from "../../host/fields.js";
import { type Client, RemoteError } from "../remote/client.js";
import { withQuery } from "../remote/target.js";
import type { Visit } from "./visit.js";

const STEP = "task service";
/** A new sandbox needs its first token before it can write. */
const LOOKS = 6;
const PAUSE_MILLISECONDS = 1000;
const RISK =
  "Without it, background work can be stopped as idle, and a crashed run waits for its caller's next request.";

/**
 * Reports whether the project accepts the agent's task records. In a session that `doctor` has named, the host holds
 * one record, so it is enough to look for that with the developer's token.
 */
export async function checkTaskService(visit: Visit, sessionId: string | undefined, hasRole: boolean): Promise<void> {
  if (!sessionId?.startsWith(TRIAL_SESSION_PREFIX))
    return visit.skip(STEP, "It needs a session that doctor has named.");
  const isOurHost = visit.attempts.some(({ headers }) =>
    headers?.get("x-platform-server")?.includes("foundry-agent-host"),
  );
  const { project, agent } = visit.target.foundry;
  const query = { "api-version": "v1", agent_name: agent, session_id: sessionId, source_type: SOURCE_TYPE };
  const url = withQuery(`${project}/tasks`, query);
  const found = await visit.ask("Reading the task service", (client) => hasRecord(client, url, isOurHost ? LOOKS : 1));
  const warn = (code: string, detail: string, next: string) =>
    visit.report({ step: STEP, status: "warning", code, detail: `${detail} ${RISK}`, next });

  if (found === true) visit.pass(STEP, "It accepted the agent's record.");
  else if (!isOurHost) visit.skip(STEP, "No reply showed that the agent runs on foundry-agent-host.");
  else if (!(found instanceof RemoteError)) {
    const detail = "The agent has no record in it: the record was refused, or the host has keepAwake: false.";
    warn("task-record-missing", detail, 'look for "task service" in the agent\'s log');
  } else if (hasRole) {
    const detail = `It cannot be read, so the project may lack it. [${found.message}]`;
    warn("task-service-refused", detail, "ask Microsoft support whether the project has long-running agents");
  } else visit.skip(STEP, "This caller may not read it.");
}

async function hasRecord(client: Client, url: string, looks: number): Promise<boolean> {
  for (let look = 1; ; look++) {
    const { body } = await client.request("GET", url, undefined, FEATURE_HEADER);
    if (listAt(body, "data").length > 0) return true;
    if (look === looks) return false;
    await sleep(PAUSE_MILLISECONDS);
  }
}
