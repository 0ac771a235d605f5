import { readFileSync } from "node:fs";
import { join } from "node:path";
import { startEmulator } from "foundry-agent-host/emulator";
import { expect, test, vi } from "vitest";
import { folderWith } from "../support/folder.ts";
import { freePort } from "../support/process.ts";
import { BARE_AGENT, emulate } from "./support/emulator.ts";

const agent = readFileSync(BARE_AGENT[1], "utf8");

const MANIFEST = `
services:
  triage:
    host: azure.ai.agent
    kind: hosted
    name: ticket-triage
    project: app
    startupCommand: node "my agent.mjs"
    env:
      QUEUE: billing
      MODEL: \${AZURE_AI_MODEL_DEPLOYMENT_NAME}
      PROJECT: \${FOUNDRY_PROJECT_ENDPOINT}
      KEY: \${AZURE_OPENAI_API_KEY}
    protocols: [{ protocol: responses, version: 2.0.0 }]
    agentEndpoint: { protocols: [responses, a2a] }
    agentCard:
      description: Assigns tickets.
      version: "1.0"
      skills: [{ id: route, name: Route, description: Text in and a queue out. }]
`;

test("azure.yaml gives the name, command, variables, protocols and card, and azd's cloud stays out", async () => {
  const cwd = folderWith({
    "azure.yaml": MANIFEST,
    "app/my agent.mjs": agent,
    ".azure/config.json": '{ "defaultEnvironment": "dev" }',
    ".azure/dev/.env": [
      'FOUNDRY_PROJECT_ENDPOINT="https://real.example/api/projects/p"',
      'AZURE_OPENAI_API_KEY="real"',
      'AZURE_AI_MODEL_DEPLOYMENT_NAME="small"',
    ].join("\n"),
  });
  const { url, endpoint, projectEndpoint, urls, settings, respond, invoke, ask } = await emulate({
    cwd,
    command: undefined,
  });
  expect([endpoint, settings.a2a]).toEqual([`${url}/api/projects/local/agents/ticket-triage/endpoint`, "bridge"]);
  const { env } = (await respond({ input: "Hi" })).body;
  expect(env).toMatchObject({ QUEUE: "billing", MODEL: "small", PROJECT: projectEndpoint, KEY: "" });
  expect((await invoke()).status).toBe(404);
  const card = { name: "ticket-triage", description: "Assigns tickets.", skills: [{ id: "route" }] };
  expect((await ask(urls.card)).body).toMatchObject(card);
});

test(".env fills in what the options, the manifest and the shell leave open, and leads nowhere in Azure", async () => {
  vi.stubEnv("SHELL_WINS", "shell");
  const connection = "$$" + "{{connections.crm.credentials.key}}";
  const declared = `{ FIXED: manifest, STYLE: "\${TONE:-plain}", KEY: "${connection}" }`;
  const lines = [
    "FIXED=file",
    "KEY='a b'",
    "GIVEN=file",
    "SHELL_WINS=file",
    "NEAR=root",
    "AZURE_OPENAI_API_KEY=real",
    "PORT=1",
  ];
  const cwd = folderWith({
    "azure.yaml": `services: { a: { host: azure.ai.agent, project: app, env: ${declared} } }`,
    // As PowerShell saves it.
    ".env": Buffer.from(`\ufeff${lines.join("\r\n")}\r\n`, "utf16le"),
    "app/.env": "# Mine\nexport NEAR=app\nTONE=warm # for now\n",
  });
  const { respond, settings } = await emulate({ cwd, dotenv: true, env: { GIVEN: "option" } });
  const { env } = (await respond({})).body;
  expect(env).toMatchObject({
    FIXED: "manifest",
    STYLE: "warm",
    KEY: "a b",
    GIVEN: "option",
    SHELL_WINS: "shell",
    NEAR: "app",
  });
  expect([env.AZURE_OPENAI_API_KEY, settings.withheld]).toEqual([undefined, ["AZURE_OPENAI_API_KEY"]]);
  expect((await emulate({ cwd })).settings.env.STYLE).toBe("plain");
});

test("with no manifest and no command, it is npm start", async () => {
  const cwd = folderWith({ "package.json": '{ "scripts": { "start": "node main.mjs" } }', "main.mjs": agent });
  const { body } = await (await emulate({ cwd, command: undefined })).invoke();
  expect(body.env.npm_lifecycle_event).toBe("start");
});

test.each([
  [{ name: "my agent" }, /refuses the agent name "my agent"/],
  [{ command: " " }, /command is empty/],
  [{ a2a: "on" }, /a2a must be one of native, bridge, refused/],
  [{ maxSandboxes: 0 }, /maxSandboxes must be a number from 1 to 100/],
  [{ access: { alice: "admin" } }, /access must be one of/],
  [{ env: { PORT: "1", HOME: "/", OWN: "1" } }, /sets PORT and HOME itself/],
  [{ env: { IDENTITY_HEADER: "x" } }, /sets IDENTITY_HEADER itself/],
  [{ env: { OTEL_EXPORTER_OTLP_ENDPOINT: "http://127.0.0.1:1" } }, /sets OTEL_EXPORTER_OTLP_ENDPOINT itself/],
  [{ cwd: join("no", "such") }, /folder does not exist/],
])("%j is refused, and leaves the port free", async (options, message) => {
  const port = await freePort();
  await expect(startEmulator({ ...options, port })).rejects.toThrow(message);
  await expect(fetch(`http://127.0.0.1:${port}`)).rejects.toThrow();
});

test("a port that is taken is named", async () => {
  const { port } = await emulate();
  await expect(startEmulator({ port })).rejects.toThrow(`Cannot listen on 127.0.0.1:${port}.`);
});
