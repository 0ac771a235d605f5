import { existsSync } from "node:fs";
import { expect, test } from "vitest";
import { emulate, isRunning } from "./support/emulator.ts";

test.each([
  ["user", 200, 200],
  ["consumer", 403, 200],
  ["no-role", 403, 404],
  ["forbidden", 403, 403],
  ["expired", 401, 401],
])("a token that is %s gets %i for records and %i for the endpoint", async (access, records, endpoint) => {
  const { ask, projectEndpoint, urls } = await emulate({ access: { alice: access }, a2a: "refused" });
  expect((await ask(`${projectEndpoint}/agents?limit=1`)).status).toBe(records);
  expect((await ask(`${projectEndpoint}/agents/agent`)).status).toBe(records);
  expect((await ask(urls.card)).status).toBe(endpoint);
});

test("an unknown agent or project is not found", async () => {
  const { ask, url, projectEndpoint } = await emulate();
  const card = await ask(`${projectEndpoint}/agents/other/endpoint/protocols/a2a/agentCard/v1.0`);
  expect([card.status, card.body.title]).toEqual([404, "Agent Not Found"]);
  expect((await ask(`${projectEndpoint}/agents/other`)).status).toBe(404);
  expect((await ask(`${url}/api/projects/other/agents`)).status).toBe(404);
});

test("only an impersonator names an end user", async () => {
  const { invoke, as } = await emulate({ access: { app: "impersonator" } });
  const headers = { "x-ms-user-identity": "carol" };
  expect((await invoke("", { headers })).status).toBe(403);
  expect((await as("app").invoke("", { headers })).body.headers["x-agent-user-id"]).toBe("app:carol");
});

test("the records follow the options", async () => {
  const options = { protocols: { responses: "1.0.0" }, endpointProtocols: ["invocations", "a2a"] };
  const current = await emulate({ ...options, version: "2", latestVersion: "3", status: "failed" });
  const agent = (await current.ask(`${current.projectEndpoint}/agents/agent`)).body;
  expect(agent.agent_endpoint.protocol_configuration).toEqual({ invocations: {}, a2a: {} });
  expect(agent.agent_endpoint.version_selector.version_selection_rules[0].agent_version).toBe("2");
  expect(agent.versions.latest).toMatchObject({ version: "3", status: "active" });
  expect((await current.ask(`${current.projectEndpoint}/agents/agent/versions/2`)).body).toMatchObject({
    status: "failed",
    error: { code: "ImageError" },
    definition: { protocol_versions: [{ protocol: "responses", version: "1.0.0" }] },
  });
  expect((await current.ask(`${current.projectEndpoint}/agents/agent/versions/1`)).status).toBe(404);

  const older = await emulate({ ...options, protocolRecord: "protocols" });
  const { agent_endpoint } = (await older.ask(`${older.projectEndpoint}/agents`)).body.data[0];
  expect([agent_endpoint.protocols, agent_endpoint.protocol_configuration]).toEqual([
    ["invocations", "a2a"],
    undefined,
  ]);
});

test.each([
  [{ state: "disabled" }, 403, "agent_disabled"],
  [{ status: "creating" }, 409, "agent_version_not_ready"],
  [{ status: "failed" }, 409, "agent_version_failed"],
  [{ endpointProtocols: ["responses"] }, 404, "not_found"],
  [{ protocols: { responses: "2.0.0" } }, 400, "protocol_not_on_version"],
])("with %j an invocation gets %i", async (options, status, code) => {
  const { invoke, sandboxes } = await emulate(options);
  expect(await invoke()).toMatchObject({ status, body: { error: { code } } });
  expect(sandboxes()).toEqual([]);
});

test("a session is created, listed, stopped and deleted by its own user only", async () => {
  const { ask, invoke, as } = await emulate();
  const id = (await ask("sessions", { body: {} })).body.agent_session_id;
  const { pid, env } = (await invoke(`agent_session_id=${id}`)).body;
  expect((await ask("sessions")).body.data).toMatchObject([{ agent_session_id: id, status: "active" }]);
  expect((await as("bob").ask("sessions")).body.data).toEqual([]);
  expect((await as("bob").ask(`sessions/${id}`, { method: "DELETE" })).status).toBe(403);

  expect((await ask(`sessions/${id}:stop`, { body: {} })).status).toBe(204);
  expect([(await ask(`sessions/${id}`)).body.status, isRunning(pid)]).toEqual(["idle", false]);
  expect((await invoke(`agent_session_id=${id}`)).body.visits).toBe(2);

  expect((await ask(`sessions/${id}`, { method: "DELETE" })).status).toBe(204);
  expect([(await ask(`sessions/${id}`)).status, existsSync(env.HOME)]).toEqual([404, false]);
});
