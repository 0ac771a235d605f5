import { readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { folderWith } from "../support/folder.ts";
import { agentHost, startCommand } from "./command.ts";
import { startFoundry, startServer } from "./servers.ts";

async function doctor(options, args = ["--token", "ann"], path = "agents/agent") {
  const emulator = await startFoundry(options);
  const result = await agentHost(["doctor", `${emulator.projectEndpoint}/${path}`, "--json", ...args]);
  const problems = result.json.results.filter(({ code }) => code);
  expect(await sessionsIn(emulator)).toEqual([]);
  return { ...result, problems, found: problems.map(({ status, step, code }) => `${status} ${step} ${code}`) };
}

/** Those of the user ann. A caller who is refused the list can have made none. */
async function sessionsIn({ endpoint }) {
  const response = await fetch(`${endpoint}/sessions?api-version=v1`, { headers: { authorization: "Bearer ann" } });
  return (await response.json()).data ?? [];
}

test("a healthy agent passes each step in order, after notice of the real requests", async () => {
  const { json, code, stderr } = await doctor({ protocolRecord: "protocols" });
  expect(json.results.map(({ step, status }) => `${step} ${status}`)).toEqual(
    [
      "token",
      "role",
      "version",
      "planes",
      "card",
      "responses",
      "invocations",
      "a2a",
      "GetTask",
      "task service",
      "clean-up",
    ].map((step) => `${step} pass`),
  );
  expect([code, json.a2aRoute]).toEqual([0, "native"]);
  expect(stderr).toMatch(/Now sending real requests.*Starting a session/s);
});

async function reported(options, args) {
  const file = join(folderWith(), "report.json");
  const { code } = await doctor(options, [...args, "--report", file], `agents/${options.name ?? "agent"}`);
  const text = readFileSync(file, "utf8");
  const report = JSON.parse(text);
  return { code, text, report, verdicts: Object.fromEntries(report.guesses.map(({ id, verdict }) => [id, verdict])) };
}

test("a report has what was seen of each guess, and no token, message, name or id", async () => {
  const args = ["--token", "ann", "--message", "private words"];
  const { code, text, verdicts } = await reported({ name: "payroll" }, args);
  expect(Object.entries(verdicts).filter(([, verdict]) => verdict !== "held")).toEqual([["bridge-refused", "unseen"]]);
  expect(text).not.toMatch(/\bann\b|private|payroll|local|127\.0|Echo|Repeats|resp_|[\da-f]{8}/);
  expect(code).toBe(0);
});

test.each([
  [{ a2a: "bridge" }, { "bridge-refused": "contradicted", "native-a2a": "unseen", "a2a-streams": "unseen" }],
  [{ a2a: "refused" }, { "native-a2a": "contradicted", "a2a-identity": "unseen" }],
  [{ identity: false }, { "a2a-identity": "contradicted" }],
  [{ env: { IN_MEMORY: "1" } }, { "task-storage": "contradicted" }],
  [{ access: { ann: "expired" } }, { "card-token": "unseen", "record-protocols": "unseen" }],
])("a report on %j", async (options, expected) => {
  expect((await reported(options, ["--token", "ann"])).verdicts).toMatchObject(expected);
});

test("a report that cannot be written stops the run before its first request", async () => {
  const { url, seen } = await startServer(() => [200]);
  const file = join(folderWith(), "none", "report.json");
  const { code } = await agentHost(["doctor", `${url}/api/projects/p/agents/a`, "--token", "ann", "--report", file]);
  expect([code, seen]).toEqual([2, []]);
});

test("native A2A with Responses enabled only for its card has no problem", async () => {
  const { found, json } = await doctor({ protocols: { a2a: "1.0.0" }, endpointProtocols: ["a2a", "responses"] });
  expect([found, json.a2aRoute]).toEqual([[], "native"]);
});

const as = (role) => ({ access: { ann: role } });

test.each([
  ["an expired token", as("expired"), "error token unauthenticated", "az login"],
  ["a forbidden caller", as("forbidden"), "error card forbidden", "az role assignment create"],
  ["a caller with no role", as("no-role"), "error role no-role", "az role assignment create"],
  ["a disabled agent", { state: "disabled" }, "error version disabled", "enable"],
  ["a failed version", { status: "failed" }, "error version version-not-active", "azd deploy"],
  [
    "a failed version that is pinned",
    { status: "failed", latestVersion: "2" },
    "error version version-not-active",
    "versionSelector",
  ],
  [
    "an endpoint that was not updated",
    { endpointProtocols: ["responses"] },
    "error planes planes",
    "azd ai agent endpoint update",
  ],
  [
    "an old protocol",
    { protocols: { responses: "1.0.0" }, endpointProtocols: ["responses"] },
    "error planes protocol-version",
    "azd deploy",
  ],
  ["a crash at start", { command: "node -e process.exit(1)" }, "error card not-ready", "agent-host check"],
  [
    "a crash behind the bridge",
    { command: "node -e process.exit(1)", a2a: "bridge" },
    "error session not-ready",
    "agent-host check",
  ],
  ["a gateway that refuses A2A", { a2a: "refused" }, "error a2a a2a-refused", "viaInvocations"],
  ["a gateway that withholds identity", { identity: false }, "error a2a identity-missing", "identity handoff"],
  ["tasks kept in memory", { env: { IN_MEMORY: "1" } }, "error GetTask task-lost", "FoundryTaskStore"],
  [
    "a container that refuses A2A 1.0",
    { command: ["node", resolve("test/cli/fixtures/bare-agent.mjs")], env: { FAULT: "bind version" } },
    "error a2a a2a-version",
    "azd deploy",
  ],
])("diagnoses %s", async (_, options, expected, next) => {
  const { found, problems, code } = await doctor(options);
  expect(found).toContain(expected);
  expect([code, problems[found.indexOf(expected)].next]).toEqual([1, expect.stringContaining(next)]);
});

test.each([
  ["a project without the task service", { taskService: false }, "task-service-refused"],
  ["an agent that holds no record", { env: { KEEP_AWAKE: "0" } }, "task-record-missing"],
])("warns of %s", async (_, options, code) => {
  expect(await doctor(options)).toMatchObject({ code: 0, found: [`warning task service ${code}`] });
});

test("diagnoses no token, and a wrong name", async () => {
  expect((await doctor({}, [])).problems).toMatchObject([
    { step: "token", detail: expect.stringContaining("none was sent") },
  ]);
  expect((await doctor({}, undefined, "agents/other/endpoint")).found).toEqual(["error version not-found"]);
});

test("a caller who may only call finds the bridge without the records", async () => {
  expect(await doctor({ ...as("consumer"), a2a: "bridge" })).toMatchObject({
    code: 0,
    found: [],
    json: { a2aRoute: "bridge" },
  });
});

test("finds the way round a gateway that refuses A2A", async () => {
  const { endpoint } = await startFoundry({ a2a: "refused", env: { VIA_INVOCATIONS: "1" } });
  const { stdout } = await agentHost(["doctor", endpoint, "--token", "ann"]);
  expect(stdout).toMatch(/ok +card.*error +a2a: .*-32099.*Next: .*A2A works over the Invocations route/s);
});

test("deletes its session after Ctrl-C", async () => {
  const emulator = await startFoundry();
  const running = startCommand(["doctor", emulator.endpoint, "--token", "ann", "--message", "hang"]);
  await expect.poll(running.output).toContain("Sending on responses");
  expect(await sessionsIn(emulator)).toHaveLength(1);
  running.child.kill("SIGINT");
  expect([await running.exited, await sessionsIn(emulator)]).toEqual([1, []]);
});

test("a Ctrl-C that arrives twice, as under npm, lets a late request land and then deletes its session", async () => {
  const events = [];
  const { url } = await startServer(async ({ method, url }) => {
    if (method === "GET") return [url.includes("/protocols/") ? 404 : 403];
    if (url.includes("/responses")) {
      running.child.kill("SIGINT");
      await sleep(200);
      running.child.kill("SIGINT");
    }
    events.push(method);
    return [200, { agent_session_id: "s1" }];
  });
  const running = startCommand(["doctor", `${url}/api/projects/p/agents/a`]);
  expect([await running.exited, events]).toEqual([1, ["POST", "POST", "DELETE"]]);
});

test.each([
  ["1", "invocations"],
  ["", null],
])(
  "on an endpoint with Invocations alone and VIA_INVOCATIONS=%s, the A2A route is %s",
  async (VIA_INVOCATIONS, route) => {
    const alone = { protocols: { invocations: "2.0.0" }, endpointProtocols: ["invocations"] };
    expect(await doctor({ ...alone, env: { VIA_INVOCATIONS } })).toMatchObject({ code: 0, json: { a2aRoute: route } });
  },
);

test("leaves alone a session that the pasted URL names", async () => {
  const emulator = await startFoundry();
  const url = `${emulator.urls.invocations}&agent_session_id=my-session`;
  await agentHost(["call", url, "Hi", "--token", "ann"]);
  expect((await agentHost(["doctor", url, "--token", "ann"])).code).toBe(0);
  expect(await sessionsIn(emulator)).toMatchObject([{ agent_session_id: "my-session" }]);
});

test("starts no more sessions once one gets no reply, and says that it is left", async () => {
  const emulator = await startFoundry({ command: "node -e setTimeout(Date,9999)", a2a: "bridge" });
  const { json } = await agentHost(["doctor", emulator.endpoint, "--token", "ann", "--timeout", "2", "--json"]);
  expect(json.results.slice(-2).map(({ code }) => code)).toEqual(["unreachable", "sessions-left"]);
  expect(await sessionsIn(emulator)).toHaveLength(1);
});

test("cleans up and gives its exit code when its reader has left", async () => {
  const emulator = await startFoundry({ a2a: "refused" });
  const { child, exited } = startCommand(["doctor", emulator.endpoint, "--token", "ann"]);
  child.stdout.destroy();
  child.stderr.destroy();
  expect([await exited, await sessionsIn(emulator)]).toEqual([1, []]);
});

test("names a session that it could not delete, also beside one that it cannot name", async () => {
  const { url } = await startServer(({ method, url }) => {
    if (url.includes("/invocations")) return new Promise(() => {});
    if (url.includes("/responses")) return [200, { status: "completed" }, { "x-agent-session-id": "s1" }];
    return [method === "GET" && url.includes("/protocols/") ? 404 : 403];
  });
  const { json } = await agentHost(["doctor", `${url}/api/projects/p/agents/a`, "--timeout", "1", "--json"]);
  const left = json.results.filter(({ code }) => code === "sessions-left").map(({ detail }) => detail);
  expect(left).toEqual([expect.stringContaining("got no reply"), expect.stringContaining(": s1.")]);
});
