import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { folderWith } from "../support/folder.ts";
import { BARE_AGENT, callerOf, emulate } from "./support/emulator.ts";

function project(secondName = "writer") {
  const service = (key, name, protocol) => `
  ${key}:
    host: azure.ai.agent
    name: ${name}
    project: ${key}
    startupCommand: node main.mjs
    env: { ROLE: ${key} }
    protocols: [{ protocol: invocations, version: 2.0.0 }, { protocol: ${protocol}, version: 2.0.0 }]`;
  const agent = readFileSync(BARE_AGENT[1], "utf8");
  const cwd = folderWith({
    "azure.yaml": `services:${service("front", "desk", "a2a")}${service("back", secondName, "responses")}`,
    "front/main.mjs": agent,
    "back/main.mjs": agent,
  });
  return { cwd, command: undefined };
}

test("all hosted agents share one project, and each has its own program, protocols and sessions", async () => {
  const { agents, endpoint, projectEndpoint, ask, sandboxes, kill, events, url } = await emulate(project());
  expect(endpoint).toBe(agents.desk.endpoint);
  expect(agents.writer.urls.a2a).toBe(`${projectEndpoint}/agents/writer/endpoint/protocols/a2a`);

  const desk = callerOf(agents.desk, "alice");
  const writer = callerOf(agents.writer, "bob");
  const replies = await Promise.all([desk, writer].map(({ invoke }) => invoke("agent_session_id=same-session")));
  expect(replies.map(({ body }) => body.env)).toMatchObject([
    { ROLE: "front", FOUNDRY_AGENT_NAME: "desk", FOUNDRY_PROJECT_ENDPOINT: projectEndpoint },
    { ROLE: "back", FOUNDRY_AGENT_NAME: "writer", FOUNDRY_PROJECT_ENDPOINT: projectEndpoint },
  ]);
  expect((await desk.respond({ input: "Hi" })).status).toBe(404);

  await kill("same-session", "writer");
  const statuses = Object.fromEntries(sandboxes().map(({ agent, status }) => [agent, status]));
  expect(statuses).toEqual({ desk: "running", writer: "stopped" });
  expect(events.filter(({ request }) => request?.user === "bob")).toMatchObject([{ request: { agent: "writer" } }]);

  const listed = (await ask(`${projectEndpoint}/agents?api-version=v1`)).body.data;
  expect(listed.map(({ name }) => name).sort()).toEqual(["desk", "writer"]);
  expect((await ask(`${projectEndpoint}/agents/other`)).body.error.message).toMatch(/has desk, writer/);
  expect((await ask(`${url}/inspector/overview`)).body.agents).toMatchObject([{ name: "desk" }, { name: "writer" }]);
});

test("each agent has an identity and state stores of its own", async () => {
  const { agents, projectEndpoint } = await emulate(project());
  const seen = [];
  for (const agent of Object.values(agents)) {
    const { env } = (await callerOf(agent, "alice").invoke()).body;
    const headers = { "x-identity-header": env.IDENTITY_HEADER };
    const token = await (await fetch(`${env.IDENTITY_ENDPOINT}?resource=https://ai.azure.com`, { headers })).json();
    const { ask, invoke } = callerOf(agents.desk, token.access_token);
    const made = await ask(`${projectEndpoint}/storage/state_stores?api-version=v1`, { body: { name: "notes" } });
    seen.push({ id: env.FOUNDRY_AGENT_ID, status: made.status, as: (await invoke()).body.headers["x-agent-user-id"] });
  }
  expect(seen).toMatchObject([
    { status: 201, as: "agent:desk" },
    { status: 201, as: "agent:writer" },
  ]);
  expect(seen[0].id).not.toBe(seen[1].id);
});

test("service picks one agent", async () => {
  const { agents, name } = await emulate({ ...project(), service: "back" });
  expect([name, Object.keys(agents)]).toEqual(["writer", ["writer"]]);
});

test("a command for several agents, and two agents of one name, are refused", async () => {
  await expect(emulate({ ...project(), command: "node x.js" })).rejects.toThrow("--service: front, back");
  await expect(emulate(project("desk"))).rejects.toThrow("Two hosted agents are called desk");
});
