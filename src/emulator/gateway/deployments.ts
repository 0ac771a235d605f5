// Making and deleting agents and versions. No image is pulled, so every version runs its agent's local program.
import { isDeepStrictEqual } from "node:util";
import * as v from "valibot";
import { RESERVED_NAME } from "../../manifest/variables.js";
import { STAND_IN_CARD } from "../guesses.js";
import { Refusal } from "../refusal.js";
import type { Session } from "../sessions/session.js";
import { AGENT_NAME, type Settings } from "../settings.js";
import { bodyOf } from "./body-schema.js";
import type { Call } from "./call.js";
import { agentNamed, type Platform } from "./platform.js";
import { agentRecord, applyPatch, PATCH, selectVersion, statusOf, versionRecord } from "./records.js";
import { jsonReply, type Reply } from "./reply.js";

const VARIABLE_NAME = v.pipe(
  v.string(),
  v.check((name) => !RESERVED_NAME.test(name), "Foundry reserves this name."),
);
const VERSION = v.object({
  description: v.optional(v.string()),
  metadata: v.optional(v.record(v.string(), v.string()), {}),
  definition: v.looseObject({
    kind: v.literal("hosted", "The emulator has only hosted agents."),
    cpu: v.string(),
    memory: v.string(),
    environment_variables: v.optional(v.record(VARIABLE_NAME, v.string())),
    protocol_versions: v.optional(v.array(v.object({ protocol: v.string(), version: v.string() }))),
  }),
});
const AGENT = v.object({
  name: v.string(),
  state: v.optional(v.picklist(["enabled", "disabled"]), "enabled"),
  ...VERSION.entries,
  ...PATCH.entries,
});

export async function createAgent(call: Call): Promise<Reply> {
  const body = await bodyOf(call, AGENT);
  if (agentNamed(call.project, body.name)) throw new Refusal("conflict", "An agent of this name exists.");
  const { settings } = newAgent(call, body.name);
  addVersion(settings, body);
  settings.state = body.state;
  applyPatch(settings, body);
  return jsonReply(agentRecord(call, settings));
}

/** It adds a version only if the definition has changed. */
export async function updateAgent(call: Call): Promise<Reply> {
  const { settings } = call.platform;
  const body = await bodyOf(call, VERSION);
  const latest = settings.versions.get(settings.latestVersion)?.posted;
  if (!isDeepStrictEqual(latest?.definition, body.definition)) addVersion(settings, body);
  return jsonReply(agentRecord(call, settings));
}

/** As in `azd deploy`, the first version of a name makes its agent. */
export async function createVersion(call: Call): Promise<Reply> {
  const body = await bodyOf(call, VERSION);
  const { settings } = agentNamed(call.project, call.agentName) ?? newAgent(call, call.agentName ?? "");
  return jsonReply(versionRecord(call, settings, addVersion(settings, body)));
}

export async function deleteAgent(call: Call): Promise<Reply> {
  const { name, versions } = call.platform.settings;
  await deleteVersions(call, [...versions.keys()]);
  return jsonReply({ object: "agent.deleted", name, deleted: true });
}

export async function deleteVersion(call: Call): Promise<Reply> {
  const { settings } = call.platform;
  const version = call.req.param("version") ?? "";
  statusOf(settings, version);
  if (version === settings.version && !settings.followsLatest && settings.versions.size > 1) {
    throw new Refusal("conflict", "The endpoint selects this version. Select another first.");
  }
  await deleteVersions(call, [version]);
  return jsonReply({ object: "agent.version.deleted", name: settings.name, version, deleted: true });
}

/** An agent with no version yet. It runs the program that its name had before, else the first agent's. */
function newAgent({ project }: Call, name: string): Platform {
  if (!AGENT_NAME.test(name)) throw new Refusal("bad_request", "A name has up to 63 letters, digits and hyphens.");
  const agent =
    project.agents.find(({ settings }) => settings.name === name) ??
    project.addAgent({ ...project.agents[0].settings, name, versions: new Map() });
  const fresh = { state: "enabled", followsLatest: true, endpointProtocols: ["responses"], card: STAND_IN_CARD };
  Object.assign(agent.settings, fresh);
  return agent;
}

function addVersion(settings: Settings, { description, metadata, definition }: v.InferOutput<typeof VERSION>): string {
  const version = String(Math.max(0, ...[...settings.versions.keys()].map((each) => Number(each) || 0)) + 1);
  const posted = { description, metadata, definition, at: Date.now() };
  settings.versions.set(version, { status: "active", posted });
  followLatest(settings);
  return version;
}

/** Their sessions go with them, but one that has a sandbox only with `force`. */
async function deleteVersions({ platform: { settings, sessions }, req }: Call, versions: string[]): Promise<void> {
  const own = sessions.list().filter(({ version }) => versions.includes(version));
  // The session that serves the card is the emulator's own.
  const isActive = ({ isLive, user }: Session) => isLive && user !== undefined;
  if (own.some(isActive) && req.query("force") !== "true") {
    throw new Refusal("conflict", "There are active sessions. Stop them, or add force=true.");
  }
  for (const version of versions) settings.versions.delete(version);
  followLatest(settings);
  await Promise.all(own.map((session) => sessions.delete(session)));
}

function followLatest(settings: Settings): void {
  const latest = [...settings.versions.keys()].at(-1);
  if (latest === undefined) return;
  settings.latestVersion = latest;
  if (settings.followsLatest) selectVersion(settings, "@latest");
}
