import { createHost } from "foundry-agent-host";
import { expect, test, vi } from "vitest";
import { startHost } from "../support/host.js";
import { inline, spawnNode, startProgram } from "../support/process.js";

const program = (body = "") =>
  inline(`
    import { createHost, getRequestContext } from "foundry-agent-host";
    const host = createHost({ protocols: [] });
    ${body}
    await host.run();`);

test.each([
  ["PORT", "80a"],
  ["PORT", "0"],
  ["PORT", "65536"],
  ["LOG_LEVEL", "loud"],
  ["LOG_FORMAT", "constructor"],
  ["SSE_KEEPALIVE_INTERVAL", "1.5"],
  ["AGENTSERVER_GRACEFUL_SHUTDOWN_TIMEOUT_SECONDS", "30s"],
  ["FOUNDRY_PROJECT_ENDPOINT", "example.com/api"],
])("%s=%s stops start-up, by name", (name, value) => {
  vi.stubEnv(name, value);
  expect(() => createHost({ protocols: [] })).toThrow(name);
});

test.each([
  ["port", { port: -1 }],
  ["hostname", { hostname: "" }],
  ["protocols", { protocols: [() => {}] }],
  ["limits.bodyBytes", { limits: { bodyBytes: Number.NaN } }],
  ["limits.maxBody", { limits: { maxBody: 1 } }],
])("a bad %s option is refused, by name", (name, options) => {
  expect(() => createHost({ protocols: [], ...options })).toThrow(name);
});

test.each([
  [{}, "127.0.0.1"],
  [{ FOUNDRY_HOSTING_ENVIRONMENT: "", FOUNDRY_PROJECT_ENDPOINT: "http://127.0.0.1:1/p" }, "127.0.0.1"],
  [{ FOUNDRY_HOSTING_ENVIRONMENT: "false" }, "0.0.0.0"],
  [{ FOUNDRY_HOSTING_ENVIRONMENT: "1", AGENTSERVER_HOST: " 127.0.0.1\r" }, "127.0.0.1"],
])("with %j the host binds %s", async (env, hostname) => {
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
  expect((await startHost({ hostname: undefined })).host.address.hostname).toBe(hostname);
});

test("a port in use ends the process with advice", async () => {
  const { port } = await startHost({});
  const second = spawnNode(program(), { env: { PORT: `${port}` } });
  expect(await second.exited).toBe(1);
  expect(second.output()).toContain("set PORT to another");
});

test("the start-up log gives the address and routes, and locally a command that works", async () => {
  const local = await startProgram("examples/hello-world/main.ts");
  await expect.poll(() => local.logs().length).toBeGreaterThan(1);
  expect(local.logs()[0]).toMatchObject({
    level: "info",
    url: local.url,
    routes: expect.arrayContaining(["POST /a2a"]),
  });
  const [, url, ...quoted] = /curl (\S+) -H '(.*?)' -H '(.*?)' -d '(.*)'/.exec(local.logs()[1].msg);
  const headers = quoted.slice(0, 2).map((header) => header.split(": "));
  expect(await (await fetch(url, { method: "POST", headers, body: quoted[2] })).json()).toHaveProperty(
    "result.message",
  );
});

const LOGGING = `host.app.get("/log", (context) => {
  const { log } = getRequestContext();
  log.info("Quiet.");
  log.error({ err: Object.assign(new Error("Failed."), { prompt: "secret" }) }, context.req.query("text"));
  return context.text("");
});`;

test("LOG_LEVEL filters in any letter case, and an error's other properties stay out", async () => {
  const agent = await startProgram(program(LOGGING), { LOG_LEVEL: "WARNING" });
  await fetch(`${agent.url}/log?text=Loud.`);
  await expect
    .poll(agent.logs)
    .toMatchObject([{ level: "error", msg: "Loud.", err: { type: "Error", message: "Failed." } }]);
  expect(agent.output()).not.toContain("secret");
});

test("the text format keeps a caller's text on its own line", async () => {
  const agent = await startProgram(program(LOGGING), { LOG_FORMAT: "text" });
  await fetch(`${agent.url}/log?text=a%0Ab%1B[2J`, { headers: { "x-client-correlation-id": "c-1" } });
  await expect
    .poll(agent.output)
    .toMatch(/^\d\d:\d\d:\d\d ERROR a\\x0ab\\x1b\[2J correlationId="c-1"\n {4}Error: Failed\./m);
});
