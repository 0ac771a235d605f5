import { keysAt, listAt, textAt, valueAt } from "../../host/fields.js";
import { comparePlanes } from "../planes.js";
import { RemoteError } from "../remote/client.js";
import { UPDATE_ENDPOINT } from "../remote/diagnosis.js";
import type { Visit } from "./visit.js";

/** What the records say. A caller who may only call the agent cannot read them, and then nothing is known. */
export interface Records {
  served?: string[];
  enabled?: string[] | undefined;
  card?: unknown;
}

const PROJECT_URL = "azd env get-values, for FOUNDRY_PROJECT_ENDPOINT and the agent's name";

/** The steps token, role, version and planes. Gives `undefined` when no request could succeed. */
export async function readRecords(visit: Visit): Promise<Records | undefined> {
  const { project, agent } = visit.target.foundry;
  const list = await visit.rest("Trying the token", "GET", `${project}/agents?limit=1`);
  const status = list.attempt.status;
  if (list instanceof RemoteError && status !== 403 && status !== 404) return void visit.fail("token", list);
  if (status === 404) {
    const detail = `There is no project at ${project}, or the caller cannot see it. [HTTP 404]`;
    visit.report({ step: "token", status: "warning", code: "no-project", detail, next: PROJECT_URL });
  } else visit.pass("token", "It is accepted.");

  // A role on the agent alone may allow this, and not the list.
  const record = await visit.rest("Reading the agent's record", "GET", `${project}/agents/${agent}`);
  if (!(record instanceof RemoteError)) {
    visit.pass("role", "The caller may read the agent's record.");
    visit.seen.record = record.body;
    return readVersion(visit, record.body);
  }
  if (list instanceof RemoteError || record.attempt.status === 403) {
    visit.skip("role", "The caller may not read records. Foundry Agent Consumer cannot, and can still call the agent.");
    for (const step of ["version", "planes"]) visit.skip(step, "This needs the role Foundry User.");
    return {};
  }
  if (record.attempt.status !== 404) return void visit.fail("version", record);
  const detail = `The project has no agent "${agent}". [HTTP 404]`;
  visit.report({
    step: "version",
    status: "error",
    code: "not-found",
    detail,
    next: "correct the name, or run azd deploy",
  });
}

async function readVersion(visit: Visit, record: unknown): Promise<Records | undefined> {
  const { project, agent } = visit.target.foundry;
  const fail = (code: string, detail: string, next: string) =>
    void visit.report({ step: "version", status: "error", code, detail, next });
  if (textAt(record, "state") === "disabled")
    return fail("disabled", "The agent is disabled.", "enable it in the Foundry portal");

  let version = valueAt(record, ["versions", "latest"]);
  const latest = textAt(version, "version");
  const selected = textAt(record, "agent_endpoint", "version_selector", "version_selection_rules", 0, "agent_version");
  const isPinned = selected !== undefined && selected !== "@latest" && selected !== latest;
  if (isPinned) {
    const url = `${project}/agents/${agent}/versions/${encodeURIComponent(selected)}`;
    const reply = await visit.rest("Reading the selected version", "GET", url);
    if (reply instanceof RemoteError) return void visit.fail("version", reply);
    version = reply.body;
  }

  const status = textAt(version, "status") ?? "unknown";
  const which = isPinned ? `Version ${selected}, which the endpoint selects over ${latest},` : `Version ${latest}`;
  if (status !== "active") {
    const error = [textAt(version, "error", "code"), textAt(version, "error", "message")].filter(Boolean).join(": ");
    const remedy = isPinned
      ? `correct agentEndpoint.versionSelector, then ${UPDATE_ENDPOINT}`
      : "agent-host check, then azd deploy";
    const next = status === "creating" ? "wait for it, then run agent-host doctor again" : remedy;
    return fail("version-not-active", `${which} has the status ${status}. ${error}`.trim(), next);
  }
  visit.pass("version", `${which} is active.`);
  return readPlanes(visit, record, valueAt(version, ["definition"]));
}

/** Each list has an older spelling, which is read too. */
function readPlanes(visit: Visit, record: unknown, definition: unknown): Records {
  const entries = ["protocol_versions", "container_protocol_versions"].map((key) => listAt(definition, key));
  const served = (entries.find(({ length }) => length > 0) ?? []).map((entry) => ({
    protocol: textAt(entry, "protocol") ?? "",
    version: textAt(entry, "version") ?? "",
  }));
  const current = keysAt(record, ["agent_endpoint", "protocol_configuration"]);
  const listed = [...new Set([...current, ...listAt(record, "agent_endpoint", "protocols")].map(String))];
  const enabled = listed.length > 0 ? listed : undefined;
  const card = valueAt(record, ["agent_card"]);

  const problems = [...comparePlanes(served, enabled, card !== undefined)];
  for (const { severity, rule, plane, cause, fix } of problems) {
    const isEndpointChange = rule === "a2a-card" || (rule === "planes" && plane === "version");
    const next = `edit azure.yaml. ${fix} Then run ${isEndpointChange ? UPDATE_ENDPOINT : "azd deploy"}`;
    visit.report({ step: "planes", status: severity, code: rule, detail: cause, next });
  }
  const names = served.map(({ protocol }) => protocol);
  visit.seen.served = names;
  if (!enabled) visit.skip("planes", "The record does not list the endpoint's protocols.");
  else if (problems.length === 0)
    visit.pass(
      "planes",
      `The version and the endpoint both have ${names.filter((name) => enabled.includes(name)).join(", ")}.`,
    );
  return { served: names, enabled, card };
}
