import { once } from "node:events";
import { buffer } from "node:stream/consumers";
import { AIProjectClient } from "@azure/ai-projects";
import { expect, test } from "vitest";
import { collect } from "../support/sse.ts";
import { DESK_AGENT, emulate } from "./support/emulator.ts";

/** The lines of docs/reference/emulator.md. */
function projectClient({ projectEndpoint }) {
  const credential = { getToken: async () => ({ token: "alice", expiresOnTimestamp: Date.now() + 3_600_000 }) };
  const sendRequest = (request, next) =>
    next({ ...request, url: request.url.replace("https:", "http:"), allowInsecureConnection: true });
  return new AIProjectClient(projectEndpoint, credential, {
    endpoint: projectEndpoint.replace("http:", "https:"),
    additionalPolicies: [{ position: "perRetry", policy: { name: "emulator", sendRequest } }],
  });
}

const minutesAgo = (date) => Math.abs(Math.round((Date.now() - date.getTime()) / 60_000));
const pagesOf = async (list, field) => (await collect(list.byPage())).map((page) => page.map((entry) => entry[field]));
const version = (number) => ({ type: "version_ref", agent_version: number });

test("agents and versions are read, with dates and in pages", async () => {
  const { agents } = projectClient(await emulate({ name: "desk", latestVersion: "2" }));
  const agent = await agents.get("desk");
  expect([agent.state, agent.versions.latest.version, minutesAgo(agent.versions.latest.created_at)]).toEqual([
    "enabled",
    "2",
    0,
  ]);
  expect(await collect(agents.list({ limit: 1 }))).toEqual([agent]);
  expect(await collect(agents.list({ kind: "prompt" }))).toEqual([]);
  expect(await agents.getVersion("desk", "2")).toEqual(agent.versions.latest);
  expect(await pagesOf(agents.listVersions("desk", { limit: 1 }), "version")).toEqual([["2"], ["1"]]);
  expect(await pagesOf(agents.listVersions("desk", { order: "asc" }), "version")).toEqual([["1", "2"]]);
  await expect(agents.getVersion("desk", "3")).rejects.toMatchObject({ statusCode: 404 });
  await expect(collect(agents.list({ limit: 101 }))).rejects.toMatchObject({ statusCode: 400 });
});

const hosted = (protocol, changes) => ({
  kind: "hosted",
  cpu: "1",
  memory: "2Gi",
  container_configuration: { image: "registry.example/desk:1" },
  protocol_versions: [{ protocol, version: "2.0.0" }],
  ...changes,
});

test("a new version gets the traffic unless one is pinned, and goes with its sessions only by force", async () => {
  const emulator = await emulate();
  const { agents } = projectClient(emulator);
  const serving = async () => (await emulator.invoke()).body.env.FOUNDRY_AGENT_VERSION;
  const made = await agents.createVersion("agent", hosted("invocations"), { metadata: { commit: "abc" } });
  expect(made).toMatchObject({ version: "2", metadata: { commit: "abc" }, definition: hosted("invocations") });
  expect([await serving(), (await emulator.respond({})).status >= 400]).toEqual(["2", true]);
  expect((await agents.update("agent", hosted("invocations"))).versions.latest).toEqual(made);

  const select = (agent_version) =>
    agents.patchAgentObject("agent", {
      agentEndpoint: { version_selector: { version_selection_rules: [{ type: "FixedRatio", agent_version }] } },
    });
  await select("2");
  expect((await agents.update("agent", hosted("invocations", { cpu: "2" }))).versions.latest.version).toBe("3");
  expect(await serving()).toBe("2");
  await expect(agents.deleteVersion("agent", "2", { force: true })).rejects.toMatchObject({ statusCode: 409 });
  await select("@latest");
  await expect(agents.deleteVersion("agent", "2")).rejects.toMatchObject({ statusCode: 409 });
  expect(await agents.deleteVersion("agent", "2", { force: true })).toMatchObject({ version: "2", deleted: true });
  await agents.deleteVersion("agent", "3");
  expect([await collect(agents.listSessions("agent")), await serving()]).toEqual([[], "1"]);
});

test("an agent is made, called and deleted, and what Foundry would refuse makes none", async () => {
  const project = projectClient(await emulate(DESK_AGENT));
  const { agents } = project;
  const names = async () => (await collect(agents.list({ order: "asc" }))).map(({ name }) => name);
  const definition = hosted("responses");
  const refused = [
    agents.create("agent", definition),
    agents.create("-bad", definition),
    agents.create("prompt", { kind: "prompt", model: "m" }),
    agents.createVersion("port", { ...definition, environment_variables: { PORT: "1" } }),
    agents.update("missing", definition),
  ];
  expect(await Promise.all(refused.map((each) => each.catch(({ statusCode }) => statusCode)))).toEqual([
    409, 400, 400, 400, 404,
  ]);

  expect((await agents.create("second", definition)).versions.latest.version).toBe("1");
  await agents.createVersion("third", definition);
  expect(await names()).toEqual(["agent", "second", "third"]);
  const openai = project.getOpenAIClient({ azureConfig: { agentName: "second", allowPreview: true } });
  expect((await openai.responses.create({ input: "Hi" })).output_text).toBe("Hello, alice. You said: Hi");
  await expect(agents.delete("second")).rejects.toMatchObject({ statusCode: 409 });
  for (const name of await names()) expect((await agents.delete(name, { force: true })).deleted).toBe(true);
  await expect(openai.responses.create({ input: "Hi" })).rejects.toMatchObject({ status: 404 });
  expect(await names()).toEqual([]);
  await agents.createVersion("agent", definition);
  expect(await names()).toEqual(["agent"]);
});

test("an agent is disabled and enabled, and its card, protocols and version are changed", async () => {
  const emulator = await emulate({ latestVersion: "2", endpointProtocols: ["responses"] });
  const { agents } = projectClient(emulator);
  await agents.disable("agent");
  expect([(await agents.get("agent")).state, (await emulator.respond({})).status]).toEqual(["disabled", 403]);
  await agents.enable("agent");
  await expect(agents.enable("other")).rejects.toMatchObject({ statusCode: 404 });

  const rules = [{ type: "FixedRatio", agent_version: "@latest", traffic_percentage: 100 }];
  const patched = await agents.patchAgentObject("agent", {
    agentCard: { version: "7", description: "New.", skills: [{ id: "sum", name: "Sum" }] },
    agentEndpoint: {
      protocol_configuration: { invocations: {} },
      version_selector: { version_selection_rules: rules },
    },
  });
  expect(patched.agent_card).toMatchObject({ version: "7", skills: [{ id: "sum" }] });
  expect(patched.agent_endpoint.protocol_configuration).toMatchObject({ responses: {}, invocations: {} });
  expect((await emulator.invoke()).body.env.FOUNDRY_AGENT_VERSION).toBe("2");
});

test("sessions are made on a version, listed in pages, stopped and deleted", async () => {
  const emulator = await emulate({ latestVersion: "2" });
  const { agents } = projectClient(emulator);
  const first = await agents.createSession("agent", version("2"), { agentSessionId: "session-1" });
  const { agent_session_id: second } = await agents.createSession("agent", version("1"));
  expect(first).toMatchObject({ agent_session_id: "session-1", status: "active", version_indicator: version("2") });
  expect([first.created_at, first.last_accessed_at, first.expires_at].map(minutesAgo)).toEqual([0, 0, 30 * 24 * 60]);
  expect((await emulator.invoke("agent_session_id=session-1")).body.env.FOUNDRY_AGENT_VERSION).toBe("2");
  await expect(agents.createSession("agent", version("3"))).rejects.toMatchObject({ statusCode: 404 });

  const ids = (options) => pagesOf(agents.listSessions("agent", options), "agent_session_id");
  expect(await ids({ limit: 1 })).toEqual([[second], ["session-1"]]);
  expect(await ids({ order: "asc", before: second })).toEqual([["session-1"]]);
  await agents.stopSession("agent", "session-1");
  expect((await agents.getSession("agent", "session-1")).status).toBe("idle");
  await agents.deleteSession("agent", second);
  expect(await ids()).toEqual([["session-1"]]);
});

test("a session's files are written, listed in pages, read and deleted, and its log is streamed", async () => {
  const emulator = await emulate();
  const { agents } = projectClient(emulator);
  const { agent_session_id: id } = await agents.createSession("agent", version("1"));
  const bytes = Buffer.from([0, 255, 128]);
  for (const name of ["a", "b", "ç d"]) {
    expect(await agents.uploadSessionFile("agent", id, `in/${name}`, bytes)).toEqual({
      path: `in/${name}`,
      bytes_written: 3,
    });
  }
  const listed = () => agents.listSessionFiles("agent", id, { path: "in", limit: 2 });
  expect(await pagesOf(listed(), "name")).toEqual([["a", "b"], ["ç d"]]);
  expect((await collect(listed())).map((entry) => minutesAgo(entry.modified_time))).toEqual([0, 0, 0]);
  expect(await buffer((await agents.downloadSessionFile("agent", id, "in/ç d")).readableStreamBody)).toEqual(bytes);
  await agents.deleteSessionFile("agent", id, "in", { recursive: true });
  expect(await collect(agents.listSessionFiles("agent", id))).toEqual([]);

  const { readableStreamBody: log } = await agents.getSessionLogStream("agent", "1", id);
  void emulator.invoke(`agent_session_id=${id}&do=crash`).catch(() => {});
  expect(String(await once(log, "data"))).toMatch(/^event: log\ndata: .*"message":"The disk is on fire."/);
  log.destroy();
  expect((await emulator.as("bob").ask(`../sessions/${id}:logstream`)).status).toBe(403);
});

test("its OpenAI client talks to the agent", async () => {
  const azureConfig = { agentName: "agent", allowPreview: true };
  const openai = projectClient(await emulate(DESK_AGENT)).getOpenAIClient({ azureConfig });
  const { id: conversation } = await openai.conversations.create();
  expect((await openai.responses.create({ input: "Hi", conversation })).output_text).toBe("Hello, alice. You said: Hi");
});
