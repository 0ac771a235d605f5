import { execFileSync } from "node:child_process";
import { resolve } from "node:path";
import { setTimeout } from "node:timers/promises";
import { stripVTControlCharacters } from "node:util";
import { defineAgent } from "foundry-agent-host";
import { a2a } from "foundry-agent-host/a2a";
import { invocations } from "foundry-agent-host/invocations";
import { responses } from "foundry-agent-host/responses";
import { expect, test } from "vitest";
import { built } from "../support/built.ts";
import { startHost } from "../support/host.ts";
import { freePort, startProgram } from "../support/process.ts";
import { agentHost, startCommand } from "./command.ts";
import { cardFor, startFoundry, startServer } from "./servers.ts";

const PROTOCOLS = { a2a, invocations, responses };
const startAgent = () => startProgram(built("test/cli/fixtures/agent.mjs"));

test.each(Object.keys(PROTOCOLS))("%s: the answer is printed before it has ended", async (protocol) => {
  let finish;
  async function* run() {
    yield "one ";
    await new Promise((resolve) => (finish = resolve));
    yield "two";
  }
  const agent = defineAgent({ name: "counter", description: "Counts.", run });
  // With one protocol served and none named, this also shows that each is found.
  const { url } = await startHost({ protocols: [PROTOCOLS[protocol]({ agent })] });
  const running = startCommand(["call", url, "Go"]);
  await expect.poll(running.stdout).toBe("one ");
  finish();
  expect([await running.exited, running.stdout()]).toEqual([0, "one two\n"]);
});

test.each(Object.keys(PROTOCOLS))(
  "%s: a pause exits 5 and says how to answer, and a failure exits 1",
  async (protocol) => {
    const { url } = await startAgent();
    const asked = await agentHost(["call", url, "ask", "--protocol", protocol]);
    expect(asked).toMatchObject({ code: 5, stdout: "Sure?\n" });
    const flags = /To answer, add: (.*)/.exec(asked.stderr)[1].split(" ");
    const answered = await agentHost(["call", url, "yes", "--json", ...flags]);
    expect(answered).toMatchObject({ code: 0, json: { protocol, state: "completed", text: "You said yes" } });
    const failed = await agentHost(["call", url, "fail", "--protocol", protocol]);
    expect(failed).toMatchObject({ code: 1, stderr: expect.stringContaining("It broke.") });
  },
);

test("takes a card's URL, a route or a bare host, and standard input as Windows saves it", async () => {
  const { url, port } = await startAgent();
  const forms = {
    [`${url}/.well-known/agent-card.json`]: "a2a",
    [`${url}/responses/`]: "responses",
    [`127.0.0.1:${port}`]: "a2a",
    [`'${url}/.well-known/agent-card.json/'`]: "a2a",
  };
  for (const [form, protocol] of Object.entries(forms)) {
    const { json } = await agentHost(["call", form, "--json"], { input: "\uFEFFGrüße\r\n" });
    expect(json).toMatchObject({ protocol, text: "Echo: Grüße" });
  }
  const utf16 = await agentHost(["call", url], { input: Buffer.from("\uFEFFGrüße\r\n", "utf16le") });
  expect(utf16.stdout).toBe("Echo: Grüße\n");
  expect((await agentHost(["call", url], { input: Buffer.from("Grüße", "latin1") })).code).toBe(2);
});

test.each([
  ["native", "endpoint", []],
  ["bridge", "card", []],
  ["refused", "invocations", ["--protocol", "a2a"]],
])("reaches an agent behind the %s gateway by its %s URL", async (mode, form, flags) => {
  const { urls, endpoint } = await startFoundry({ a2a: mode, env: { VIA_INVOCATIONS: "1" } });
  const result = await agentHost(["call", urls[form] ?? endpoint, "Hi", ...flags], {
    env: { AGENT_HOST_TOKEN: "ann" },
  });
  expect(result).toMatchObject({ code: 0, stdout: "Echo: Hi\n" });
});

test("tells 401 from 404 and from no reply, and lists what it tried", async () => {
  const { endpoint, projectEndpoint, urls } = await startFoundry();
  const denied = await agentHost(["call", endpoint, "Hi"]);
  expect([denied.code, denied.stderr]).toEqual([4, expect.stringContaining(`GET ${urls.card}?api-version=v1 -> 401`)]);
  const missing = await agentHost(["call", `${projectEndpoint}/agents/other`, "Hi", "--token", "ann", "--json"]);
  expect(missing).toMatchObject({
    code: 3,
    json: { error: { code: "not-found", tried: Array(3).fill({ status: 404 }) } },
  });
  const closed = await agentHost(["call", `http://127.0.0.1:${await freePort()}`, "Hi"]);
  expect([closed.code, closed.stderr]).toEqual([3, expect.stringContaining("ECONNREFUSED")]);
});

test("gives up at its time limit", async () => {
  const { url } = await startServer(() => new Promise(() => {}));
  const { code, stderr } = await agentHost(["call", url, "Hi", "--timeout", "0.2"]);
  expect([code, stderr]).toEqual([3, expect.stringContaining("no answer within 0.2 s")]);
});

test("follows a task whose stream ends early, and keeps its text from the terminal's controls", async () => {
  const task = (state, text) => ({ id: "t", status: { state }, artifacts: [{ artifactId: "a", parts: [{ text }] }] });
  const first = `data: ${JSON.stringify({ result: { task: task("TASK_STATE_WORKING", "one") } })}\r\n\r\n`;
  const { url } = await startServer(({ method, body }) => {
    if (method === "GET") return [200, cardFor("/rpc", true)];
    if (body.includes("GetTask")) return [200, { result: task("TASK_STATE_COMPLETED", "one\x1b[2J\x9b2J\r two") }];
    return [200, first, { "content-type": "text/event-stream" }];
  });
  expect(await agentHost(["call", url, "Hi"])).toMatchObject({ code: 0, stdout: "one two\n" });
  expect((await agentHost(["call", url, "Hi", "--json"])).stdout).toContain("one\\u001b[2J\\u009b2J\\r two");
});

test("polls an invocation that was accepted", async () => {
  const { url } = await startServer(({ url }) =>
    url === "/invocations/7" ? [200, { status: "completed" }] : [202, { invocation_id: "7" }],
  );
  expect((await agentHost(["call", `${url}/invocations`, "Hi"])).stdout).toBe('{"status":"completed"}\n');
});

test("polls a task in the session that runs it", async () => {
  const task = (state) => ({ id: "t", status: { state: `TASK_STATE_${state}` } });
  const { url, seen } = await startServer(({ method, body }) => {
    if (method === "GET") return [200, cardFor("/rpc")];
    if (body.includes("GetTask")) return [200, { result: task("COMPLETED") }];
    return [200, { result: { task: task("WORKING") } }, { "x-agent-session-id": "s1" }];
  });
  expect((await agentHost(["call", url, "Hi"])).code).toBe(0);
  expect(seen.slice(1).map(({ url }) => url)).toEqual(["/rpc", "/rpc?agent_session_id=s1"]);
});

test("waits for a silent agent longer than fetch itself would", async () => {
  const { url } = await startServer(() => setTimeout(2500, [200, "Done"]));
  const node = ["--import", resolve("test/cli/fixtures/impatient-fetch.mjs")];
  expect(await agentHost(["call", `${url}/invocations`, "Hi"], { node })).toMatchObject({ code: 0, stdout: "Done\n" });
});

test.each([
  ['{"orderId":9007199254740993,"price":1.10}', "application/json"],
  ["3.10", "text/plain"],
  ['"Quoted"', "text/plain"],
  ["1e3", "text/event-stream"],
])("prints the invocation's answer %s as it was sent", async (text, type) => {
  const body = type === "text/event-stream" ? `data: ${text}\n\n` : text;
  const { url } = await startServer(() => [200, body, { "content-type": type }]);
  expect((await agentHost(["call", `${url}/invocations`, "Hi"])).stdout).toBe(`${text}\n`);
});

test("an invocation with no status to poll is accepted, not completed", async () => {
  const { url } = await startServer(() => [202, { queued: true }]);
  const { code, json } = await agentHost(["call", `${url}/invocations`, "Hi", "--json"]);
  expect([code, json.state, json.text]).toEqual([0, "accepted", '{"queued":true}']);
});

test.each(["c\\\x01", "a\\\\b", "$\x1b[0m(echo run)", "it's"])(
  "the id %j stays one word of the hint",
  async (contextId) => {
    const task = { id: "; echo run #", contextId, status: { state: "TASK_STATE_INPUT_REQUIRED" } };
    const { url } = await startServer(({ method }) => [200, method === "GET" ? cardFor("/rpc") : { result: { task } }]);
    const flags = /To answer, add: (.*)/.exec((await agentHost(["call", url, "Hi"])).stderr)[1];
    const words = execFileSync("sh", ["-c", `printf '%s\\n' ${flags}`], { encoding: "utf8" }).split("\n");
    const printable = stripVTControlCharacters(contextId).replace("\x01", "");
    expect(words.slice(2, -1)).toEqual(["--context", printable, "--task", task.id]);
  },
);

test("says what is wrong with the emulator's project, or another agent's name", async () => {
  const { projectEndpoint } = await startFoundry({ name: "triage" });
  const project = await agentHost(["call", projectEndpoint, "Hi", "--token", "ann"]);
  expect([project.code, project.stderr]).toEqual([2, expect.stringContaining("/agents/NAME")]);
  const { stderr } = await agentHost(["call", `${projectEndpoint}/agents/other`, "Hi", "--token", "ann"]);
  expect(stderr).toMatch(/emulator has triage.*Next: .*agent-host dev/s);
});

test("an answer on Invocations names the question that was asked", async () => {
  const pause = { status: "input_required", question: "Budget?", questionId: "q1", schema: { type: "number" } };
  const { url, seen } = await startServer(() => [200, pause, { "x-agent-session-id": "s1" }]);
  const asked = await agentHost(["call", `${url}/invocations`, "Hi"]);
  expect([asked.stdout, asked.stderr]).toEqual(["Budget?\n", expect.stringContaining('{"type":"number"}')]);
  await agentHost(["call", url, "5", .../To answer, add: (.*)/.exec(asked.stderr)[1].split(" ")]);
  expect(seen[1]).toMatchObject({ url: "/invocations?agent_session_id=s1", headers: { "x-client-question-id": "q1" } });
  expect((await agentHost(["call", `${url}/responses`, "5", "--question", "q1"])).code).toBe(2);
});

test("an answer on A2A names its question, so a repeated command cannot answer the task's next one", async () => {
  const { url } = await startAgent();
  const asked = await agentHost(["call", url, "ask", "--protocol", "a2a"]);
  const flags = /To answer, add: (.*)/.exec(asked.stderr)[1];
  const stale = await agentHost(["call", url, "yes", ...flags.replace(/(--question \S+)/, "$1-other").split(" ")]);
  expect(stale.stderr).toContain("ALREADY_ANSWERED");
  expect((await agentHost(["call", url, "yes", ...flags.split(" ")])).stdout).toBe("You said yes\n");
});

test("an answer in a Responses conversation names its question, so it cannot answer a later one", async () => {
  const { url } = await startAgent();
  const ask = () => agentHost(["call", `${url}/responses`, "ask", "--context", "talk"]);
  const flags = /To answer, add: (.*)/.exec((await ask()).stderr)[1].split(" ");
  expect((await agentHost(["call", url, "yes", ...flags])).stdout).toBe("You said yes\n");
  expect((await ask()).code).toBe(5);
  expect((await agentHost(["call", url, "no", ...flags])).code).toBe(1);
});

test.each(["invocations", "responses"])("%s: --context alone answers the question that was shown", async (protocol) => {
  const run = async (_text, { ask }) => [await ask("One?"), await ask("Two?"), await ask("Three?"), await ask("Four?")];
  const agent = defineAgent({ name: "asker", description: "Asks.", run });
  const { url } = await startHost({ protocols: [PROTOCOLS[protocol]({ agent })] });
  const say = (text, ...flags) => agentHost(["call", url, text, "--context", "talk", ...flags]);
  await say("Go", "--protocol", protocol);
  expect((await say("yes")).stdout).toBe("Two?\n");
  expect((await say("yes")).stdout).toMatch(/Two\?.*not taken as the answer|not taken as the answer.*Two\?/s);
  expect((await say("again: yes")).stdout).toBe("Three?\n");

  // Somebody else answers, so the open question is one that the command has not shown.
  const body = protocol === "responses" ? JSON.stringify({ input: "theirs", conversation: "talk" }) : "theirs";
  expect(await (await fetch(`${url}/${protocol}?agent_session_id=talk`, { method: "POST", body })).text()).toContain(
    "Four?",
  );
  expect(await say("late")).toMatchObject({ code: 1, stderr: expect.stringMatching(/already.answered/i) });
  expect(JSON.parse((await say("mine", "--protocol", protocol)).stdout)).toEqual(["yes", "yes", "theirs", "mine"]);
});
