import { foundryToolbox, getRequestContext, guardToolboxes } from "foundry-agent-host";
import { describe, expect, test, vi } from "vitest";
import { userMessage, wireClient } from "../support/a2a.js";
import { startServices } from "../support/services.js";
import { CONSENT_LINK, connectToolbox, consentErrors, startToolbox } from "../support/toolbox.js";
import { callers, post, startAgent } from "./callers.js";

const lookUp = async (client, order) =>
  (await client.callTool({ name: "shop___lookup", arguments: { order } })).content[0].text;

/** Each sends a message, after an earlier reply if one is given, and gives `{ consent }` or `{ text }`. */
const ways = {
  async invocations(url, text, after) {
    const query = after ? `?agent_session_id=${after.session}` : "";
    const response = await fetch(`${url}/invocations${query}`, { method: "POST", body: text });
    const body = await response.json();
    return { session: response.headers.get("x-agent-session-id"), consent: body.consent, text: body };
  },
  responses: (url, input, after) => respond(url, { input, previous_response_id: after?.id }),
  conversation: (url, input) => respond(url, { input, conversation: `chat-${new URL(url).port}` }),
  async a2a(url, text, after) {
    const message = userMessage(text, { taskId: after?.id });
    const { id, status, artifacts } = (await (await wireClient(url).post("SendMessage", { message })).json()).result
      .task;
    if (status.state !== "TASK_STATE_AUTH_REQUIRED")
      return { text: artifacts?.map(({ parts }) => parts[0].text).join() };
    expect(status.message.parts[0].text).toContain(CONSENT_LINK);
    return { id, consent: status.message.metadata.consent };
  },
};

async function respond(url, body) {
  const { id, status, output, incomplete_details } = await (await post(`${url}/responses`, body)).json();
  if (status !== "incomplete") return { text: output.map((item) => item.content[0].text).join() };
  expect(incomplete_details?.reason).toBeUndefined();
  const requests = output.filter(({ type }) => type === "oauth_consent_request");
  return { id, consent: requests.map((item) => ({ link: item.consent_link, serverLabel: item.server_label })) };
}

describe.each(Object.entries(ways))("consent on %s", (_, send) => {
  test.each([
    ["initialize", "json", "listed", "shop"],
    ["tools/list", "sse", "listed", "shop"],
    ["tools/call", "json", "bare", "tools"],
    ["tools/call", "sse", "bare", "tools"],
  ])("pauses at %s (%s, %s) until the repeated turn finds it given", async (method, replies, form, serverLabel) => {
    const toolbox = await startToolbox({ replies });
    const prepare = vi.fn();
    const { url, records } = await startAgent({
      async run(order, { step, emit }) {
        await step("prepare", prepare);
        try {
          const client = await connectToolbox();
          await client.listTools();
          return await step("look up", () => lookUp(client, order), { retries: 2 });
        } catch {
          emit("The toolbox failed.");
        }
      },
    });
    toolbox.refuse(method, consentErrors[form]());
    const first = await send(url, "7");
    expect(first.consent).toEqual([{ link: CONSENT_LINK, serverLabel }]);
    expect(JSON.stringify(first)).not.toContain("The toolbox failed.");
    const tooEarly = await send(url, "7", first);
    expect(tooEarly.consent).toEqual(first.consent);
    toolbox.consent();
    expect((await send(url, "7", tooEarly)).text).toBe("Order 7 is shipped.");
    expect([prepare.mock.calls.length, toolbox.calls.length]).toEqual([1, 1]);
    expect(records.map(({ outcome }) => outcome)).toEqual(["paused", "paused", "completed"]);
  });

  test("output from before the step that met the link is not sent again", async () => {
    const toolbox = await startToolbox();
    const { url } = await startAgent({
      async *run(order, { step }) {
        yield "Looking. ";
        yield await step("look up", async () => lookUp(await connectToolbox(), order));
      },
    });
    toolbox.refuse("tools/call");
    const first = await send(url, "7");
    toolbox.consent();
    expect((await send(url, "Done.", first)).text).toBe("Order 7 is shipped.");
  });
});

test.each([
  ["the same", ["Look", "ing. "], ""],
  ["other", ["Look", "s odd. "], "Looks odd. "],
])("after a link outside a step, a turn that first gives %s text sends only what is new", async (_, again, sent) => {
  const toolbox = await startToolbox();
  const pieces = [["Looking. "], ["Looking. "], again];
  const { url, records } = await startAgent({
    async *run(order) {
      yield { type: "usage", inputTokens: 1, outputTokens: 1 };
      yield* pieces.shift();
      yield await lookUp(await connectToolbox(), order);
    },
  });
  toolbox.refuse("tools/call");
  const second = await ways.responses(url, "Not yet.", await ways.responses(url, "7"));
  toolbox.consent();
  expect((await ways.responses(url, "Done.", second)).text).toBe(`${sent}Order 7 is shipped.`);
  expect(records.map(({ usage }) => usage?.inputTokens)).toEqual([1, undefined, undefined]);
});

describe.each(["invocations", "responses", "a2a"])("on %s, an agent's own call of a marked tool", (way) => {
  async function refunded(run, ...answers) {
    const toolbox = await startToolbox();
    const refund = async (order) =>
      (await connectToolbox()).callTool({ name: "shop___refund", arguments: { order } }).catch(() => {});
    const { url } = await startAgent({ run: (_, context) => run(refund, context).then(() => "Done.") });
    let after;
    for (const text of ["Go.", ...answers]) after = await callers[way](url, text, { after });
    return toolbox.calls.map(({ input }) => input.order);
  }

  test("needs a yes to its input, which covers one call", async () => {
    async function run(refund, { approve }) {
      await refund("7");
      await approve({ name: "shop___refund", input: { order: "7" } });
      for (const order of "877") await refund(order);
    }
    expect([await refunded(run, "no"), await refunded(run, "yes")]).toEqual([[], ["7"]]);
  });

  test("cannot use a yes again that a step of an earlier turn has used", async () => {
    async function run(refund, { approve, step }) {
      for (let count = 0; count < 3; count++) {
        await approve({ name: "shop___refund", input: { order: "7" } });
        await step("refund", () => refund("7"));
      }
    }
    expect(await refunded(run, "yes", "no", "yes")).toEqual(["7", "7"]);
  });

  test("cannot use a yes again that it has passed on around its steps", async () => {
    const call = { name: "pay", input: { order: "7" } };
    async function run(refund, { approve, approvals, step, ask }) {
      await approve(call);
      await approvals.runTool(call, async () => {
        await step("first", () => refund("7"));
        await ask("And now?");
        await step("second", () => refund("7"));
      });
    }
    expect(await refunded(run, "yes", "Go on.")).toEqual(["7"]);
  });

  test("follows a guard of its own, which must say true", async () => {
    const isApproved = ({ input }) => input.order === "8" || Promise.resolve(false);
    expect(await refunded((refund) => guardToolboxes(isApproved, () => refund("7").then(() => refund("8"))))).toEqual([
      "8",
    ]);
  });
});

test("steps that wait for one connection all run again after consent", async () => {
  const toolbox = await startToolbox();
  const { url } = await startAgent({
    async run(_, { step }) {
      let connecting;
      const find = (order) => step(order, async () => lookUp(await (connecting ??= connectToolbox()), order));
      return (await Promise.all(["1", "2"].map(find))).join(" ");
    },
  });
  const sources = { mail: "https://consent.example/mail", shop: CONSENT_LINK, odd: "http://consent.example" };
  toolbox.refuse("initialize", consentErrors.listed(sources));
  const first = await ways.responses(url, "go");
  expect(first.consent.map(({ serverLabel }) => serverLabel)).toEqual(["mail", "shop"]);
  toolbox.consent();
  expect((await ways.responses(url, "go", first)).text).toBe("Order 1 is shipped. Order 2 is shipped.");
});

test.each([
  ["a link that is not https", consentErrors.bare("javascript:alert(1)")],
  ["a relative link", consentErrors.listed({ shop: "/login" })],
  ["a link among words", consentErrors.bare(`${CONSENT_LINK} or call us`)],
  ["another code", { ...consentErrors.listed(), code: -32000, data: -32006 }],
])("%s is an error like any other", async (_, error) => {
  const toolbox = await startToolbox();
  const { url } = await startAgent({
    run: async () => lookUp(await connectToolbox(), "7").catch(({ code }) => `failed with ${code}`),
  });
  toolbox.refuse("tools/call", error);
  expect((await ways.responses(url, "go")).text).toBe(`failed with ${error.code}`);
});

test("a consent error in a tool's result is only text", async () => {
  await startToolbox();
  const { url } = await startAgent({ run: async (order) => lookUp(await connectToolbox(), order) });
  const order = JSON.stringify({ error: consentErrors.bare() });
  expect((await ways.responses(url, order)).text).toBe(`Order ${order} is shipped.`);
});

test.each(["json", "sse"])("one client for all users sends each request as its own user (%s)", async (replies) => {
  const services = await startServices();
  const toolbox = await startToolbox({ services, replies });
  let connecting;
  const { url } = await startAgent({
    async run(order, { step }) {
      connecting ??= connectToolbox("tools", { requestInit: { headers: getRequestContext().platformHeaders() } });
      return step("look up", async () => lookUp(await connecting, order));
    },
  });
  const users = Object.fromEntries(["ann", "bob", "cy"].map((user) => [user, services.as(user)]));
  await Promise.all(Object.entries(users).map(([user, headers]) => callers.responses(url, user, { headers })));
  expect(Object.fromEntries(toolbox.calls.map(({ input, callId }) => [input.order, callId]))).toEqual(
    Object.fromEntries(Object.entries(users).map(([user, headers]) => [user, headers["x-agent-foundry-call-id"]])),
  );
  expect(toolbox.requests.filter(({ method, headers }) => method === "GET" || headers["x-agent-user-id"])).toEqual([]);

  // The pause is that of the turn that called, not of the one that connected.
  toolbox.refuse("tools/call");
  const paused = await post(`${url}/responses`, { input: "8" }, { headers: services.as("dee") });
  expect((await paused.json()).output.at(-1)).toMatchObject({ consent_link: CONSENT_LINK });
});

test("the URL names the toolbox and its version, and nothing else", () => {
  const project = "https://account.services.ai.azure.com/api/projects/p";
  vi.stubEnv("FOUNDRY_PROJECT_ENDPOINT", `${project}/`);
  expect(foundryToolbox("a/b?").url).toBe(`${project}/toolboxes/a%2Fb%3F/mcp?api-version=v1`);
  expect(foundryToolbox("t\n", { version: "3" }).url).toBe(`${project}/toolboxes/t/versions/3/mcp?api-version=v1`);
  for (const name of ["", "..", undefined]) expect(() => foundryToolbox(name)).toThrow("toolbox's name");
});

test("the emulator forwards toolbox calls to the project that it has for models, without its own secrets", async () => {
  const project = await startToolbox({ needsToken: false });
  const services = await startServices({ models: project.projectEndpoint });
  const { url } = await startAgent({ run: async (order) => lookUp(await connectToolbox(), order) });
  const { outcome } = await callers.invocations(url, "7", { headers: services.as("ada") });
  expect(outcome).toEqual({ text: "Order 7 is shipped." });
  expect(project.requests.filter(({ callId, headers }) => callId || headers.authorization)).toEqual([]);
  expect((await fetch(foundryToolbox("tools").url, { method: "POST" })).status).toBe(401);

  await startServices();
  expect((await (await fetch(foundryToolbox("tools").url)).json()).error.code).toBe("toolbox_not_emulated");
});
