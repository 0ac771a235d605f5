import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { buildSync } from "esbuild";
import { expect, test } from "vitest";
import { folderWith } from "../support/folder.ts";
import { loopbackCertificate } from "../telemetry/support/certificate.ts";
import { agentHost, startCommand } from "./command.ts";
import { edited, TEMPLATE } from "./manifests.ts";
import { startServer } from "./servers.ts";

const CARD = `    agentCard:
      description: Takes text and returns it.
      version: "1.0"
      skills: [{ id: echo, name: Echo, description: Repeats. }]
`;

function project(env, program = "bare-agent.mjs") {
  const manifest = edited({
    "env:\n      LOG_LEVEL: info": `env: ${JSON.stringify(env)}`,
    [TEMPLATE.slice(TEMPLATE.indexOf("    agentCard:"))]: CARD,
  });
  const start = `node "${resolve("test/cli/fixtures", program)}"`;
  return folderWith({
    "azure.yaml": manifest,
    Dockerfile: "FROM node",
    "package.json": JSON.stringify({ scripts: { start } }),
  });
}

async function check(cwd, ...args) {
  const result = await agentHost(["check", "--json", ...args], { cwd });
  return { ...result, found: result.json.findings.map(({ severity, rule }) => `${severity} ${rule}`) };
}

// Only where a second loopback address exists can a bind be told.
const onLinux = test.runIf(process.platform === "linux");

onLinux.each(["agent.mjs", "bare-agent.mjs"])("%s passes every check", async (program) => {
  const { json, code } = await check(project({ FAULT: "" }, program));
  expect(json).toMatchObject({ ok: true, findings: [], skipped: [] });
  expect(json.passed.map(({ rule }) => rule).join(" ")).toBe(
    "manifest port bind plain-http start readiness responses invocations a2a served-card correlation sigterm",
  );
  expect(code).toBe(0);
});

onLinux("a loopback bind is found", async () => {
  expect((await check(project({ FAULT: "bind" }))).found).toEqual(["error bind"]);
});

test.each([
  ["no/readiness", ["error readiness"]],
  ["slow", ["error readiness"]],
  ["no/a2a no/invocations nonsense", ["error responses", "error invocations", "error a2a"]],
  ["no/a2a/.well-known/agent-card.json turn", ["warning responses", "error served-card"]],
  ["card", ["error served-card", "error served-card", "error served-card"]],
  ["storage", ["error a2a"]],
  ["correlation throws", ["warning a2a", "error correlation"]],
  ["no-handler", ["error sigterm"]],
  ["exit-code", ["error sigterm"]],
])("the fault %s is found", async (FAULT, expected) => {
  const { found, code } = await check(project({ FAULT }));
  expect([found, code]).toEqual([expected, 1]);
});

test.each([
  ["bad", [], Array(3).fill("error card-example")],
  ["fail", [], Array(3).fill("error card-example")],
  ["fine,bad", [], ["error card-example"]],
  ["fail", ["--message", "bad"], []],
])("a card with the examples %s and %j", async (EXAMPLES, args, expected) => {
  expect((await check(project({ EXAMPLES }, "agent.mjs"), ...args)).found).toEqual(expected);
});

test("an agent that needs a model passes --strict, and its answers are said to be unchecked", async () => {
  const { json, code } = await check(project({ EXAMPLES: "model" }, "agent.mjs"), "--strict");
  expect([json.findings, code]).toEqual([[], 0]);
  expect(json.skipped.filter(({ detail }) => detail.includes("needs a model")).map(({ rule }) => rule)).toEqual([
    "responses",
    "invocations",
    "a2a",
  ]);
});

test("--fix writes the served card, and the check then passes", async () => {
  const cwd = project({ FAULT: "card" });
  const { json, code } = await check(cwd, "--fix");
  expect([json.passed[0].rule, code]).toEqual(["fix", 0]);
  expect(readFileSync(join(cwd, "azure.yaml"), "utf8")).toMatch(/# What callers.*Another agent\..*id: other/s);
  expect((await agentHost(["check", "--fix", "--no-run"], { cwd })).code).toBe(2);
});

test("--fix changes nothing when there is no card to copy", async () => {
  const cwd = project({ FAULT: "import" });
  const before = readFileSync(join(cwd, "azure.yaml"), "utf8");
  expect((await check(cwd, "--fix")).found).toEqual(["error start"]);
  expect(readFileSync(join(cwd, "azure.yaml"), "utf8")).toBe(before);
});

test("--fix keeps the manifest's skills when the served card has none, and says where to add one", async () => {
  const cwd = project({ FAULT: "no-skill" });
  const before = readFileSync(join(cwd, "azure.yaml"), "utf8");
  expect((await check(cwd, "--fix")).json.skipped[0].detail).toContain("in the agent's code");
  expect(readFileSync(join(cwd, "azure.yaml"), "utf8")).toBe(before);
});

test("an agent that ignores PORT is found", async () => {
  expect((await check(project({ FAULT: "port" }), "--timeout", "1")).found).toEqual(["error port"]);
});

test("an agent that dies on a request is found", async () => {
  const { json } = await check(project({ FAULT: "crash" }));
  expect(json.findings.at(-1)).toMatchObject({ rule: "crash", cause: expect.stringContaining("code 3") });
});

test("HTTPS is told from other failures", async () => {
  const { key, cert } = loopbackCertificate();
  const { found } = await check(project({ FAULT: "", TLS: JSON.stringify({ key, cert }) }));
  expect(found).toContain("error plain-http");
});

test("a throw on import is shown with its output, less the secrets that azd supplied", async () => {
  const cwd = project({ FAULT: "import", API_KEY: "${" + "KEY}" });
  const { stdout, code } = await agentHost(["check"], { cwd, env: { KEY: "correct-horse-battery" } });
  expect(stdout).toMatch(/\(start\)\n +The agent ended before it was ready.*code 1/);
  expect(stdout).toContain("| Error: No model with the key [hidden]");
  expect(code).toBe(1);
});

function isRunning(pid) {
  return existsSync(`/proc/${pid}`) && !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
}

onLinux("an agent that ignores SIGTERM is found, and killed with what it started", async () => {
  const PID_FILE = join(folderWith(), "pids");
  const { json } = await check(project({ FAULT: "stuck", PID_FILE }), "--timeout", "5");
  expect(json.findings).toMatchObject([{ rule: "sigterm", cause: expect.stringContaining("still running") }]);
  await expect.poll(() => JSON.parse(readFileSync(PID_FILE, "utf8")).map(isRunning)).toEqual([false, false]);
});

onLinux.each(["SIGINT", "SIGKILL"])("nothing outlives a check that gets %s", async (signal) => {
  const PID_FILE = join(folderWith(), "pids");
  const home = { TMPDIR: folderWith() };
  const { child } = startCommand(["check"], { cwd: project({ FAULT: "port stuck", PID_FILE }), env: home });
  const running = () => JSON.parse(readFileSync(PID_FILE, "utf8")).map(isRunning);
  await expect.poll(running).toEqual([true, true]);
  child.kill(signal);
  await expect.poll(running).toEqual([false, false]);
});

test("the agent gets the local project's endpoint where the manifest asks for it, and --env", async () => {
  const cwd = project({ FAULT: "import", API_KEY: "x" });
  const { json } = await check(
    project({ FAULT: "", API_KEY: "$" + "{FOUNDRY_PROJECT_ENDPOINT}" }),
    "--env",
    "FAULT=import",
  );
  expect(json.findings[0].output).toMatch(/with the key http:\/\/127.0.0.1:\d+\/api\/projects\/local/);
  const given = await check(cwd, "--env", "API_KEY=correct-horse-battery");
  expect(given.json.findings[0].output).toContain("with the key [hidden]");
});

test("no telemetry goes to the manifest's collector", async () => {
  const { url, seen } = await startServer(() => [200]);
  const env = { OTEL_EXPORTER_OTLP_ENDPOINT: url, OTEL_EXPORTER_OTLP_METRICS_ENDPOINT: `${url}/v1/metrics` };
  expect([(await check(project(env, "agent.mjs"))).code, seen]).toEqual([0, []]);
});

onLinux("SIGTERM is not judged through a launcher that hides the exit", async () => {
  const cwd = project({}, "agent.mjs");
  const path = join(cwd, "azure.yaml");
  writeFileSync(path, readFileSync(path, "utf8").replace("npm start", "npm run start --silent"));
  const { json } = await check(cwd);
  expect(json).toMatchObject({ findings: [], skipped: [{ rule: "sigterm" }] });
});

test.each(["", 'import { createRequire } from "node:module"; const require = createRequire(import.meta.url);'])(
  "an agent that is bundled as ESM passes with the banner %j",
  async (banner) => {
    const outfile = join(folderWith(), "main.mjs");
    const stdin = { contents: readFileSync("test/cli/fixtures/agent.mjs", "utf8"), resolveDir: "." };
    buildSync({ stdin, outfile, bundle: true, platform: "node", format: "esm", banner: { js: banner } });
    expect((await check(project({}, outfile))).found).toEqual([]);
  },
);

test("an agent that fails only when hosted is shown with the cause in a few lines", async () => {
  const source = `process.env.AZURE_TOKEN_CREDENTIALS = "nothing"; await import("${pathToFileURL("test/cli/fixtures/agent.mjs")}");`;
  const main = join(folderWith({ "main.mjs": source }), "main.mjs");
  const { found, json } = await check(project({ WRITE_RETRY_SECONDS: "0.1" }, main));
  expect(found).toEqual(["error responses", "error a2a"]);
  expect(json.findings[1].output).toContain("Invalid value for AZURE_TOKEN_CREDENTIALS");
  expect(json.findings[1].output).not.toContain('"level"');
});

test("an --env that the agent would not get is refused", async () => {
  const { code, stderr } = await agentHost(["check", "--env", "PORT=1", "--env", "HOME=/x"], { cwd: project({}) });
  expect([code, stderr]).toEqual([2, expect.stringContaining("sets PORT and HOME itself")]);
});
