import { InMemoryTaskStore, ServerCallContext } from "@a2a-js/sdk/server";
import { MemoryTaskStore } from "foundry-agent-host/a2a";
import { describe, expect, test, vi } from "vitest";
import { echo, outline, startA2A, stateOf, testCard, textOf, userMessage } from "../support/a2a.js";

const working = ({ task }) => new Promise(() => task("WORKING"));

/** Names the user from the application's own header. */
function contextBuilder({ headers, user }) {
  const own = headers["x-app-user"] && { isAuthenticated: true, userName: headers["x-app-user"], role: "admin" };
  return new ServerCallContext({ user: own || user, tenant: headers["x-app-tenant"] });
}

describe.each([
  ["our store", () => new MemoryTaskStore()],
  ["the SDK's store", () => new InMemoryTaskStore()],
])("with %s", (_, makeStore) => {
  test("another caller cannot get, follow, cancel, continue, list or refer to a running task", async () => {
    const script = (agent) =>
      agent.text === "run" ? working(agent) : echo({ ...agent, text: `${agent.request.referenceTasks.length}` });
    const { client } = await startA2A(script, { taskStore: makeStore() });
    const [ada, bob] = [client.as("ada"), client.as("bob")];
    const { id } = await ada.start("run");
    const answers = [await bob.get(id), await bob.cancel(id), await bob.send("hi", { taskId: id })];
    expect(answers.map(({ error }) => error.code)).toEqual([-32001, -32001, -32001]);
    expect([await outline(bob.subscribe(id)), (await bob.list()).totalSize]).toEqual([["error -32001"], 0]);
    const referenceTaskIds = [id, id, "nope"];
    expect([
      textOf(await bob.send("hi", { referenceTaskIds })),
      textOf(await ada.send("hi", { referenceTaskIds })),
    ]).toEqual(["0", "1"]);
    expect(stateOf(await ada.get(id))).toBe("WORKING");
  });

  test("no two identities share a partition", async () => {
    const { client } = await startA2A(echo, { taskStore: makeStore(), contextBuilder });
    const identities = [
      ["", ""],
      ["unknown", ""],
      ["", "unknown"],
      ["ada", ""],
      ["", "ada"],
      ["ada", "x"],
      ["ada", "y"],
      ["bob", "x"],
      ['["ada","x"]', ""],
    ];
    const callers = identities.map(([platform, own]) => client.as(platform).with({ "x-app-user": own }));
    for (const caller of callers) await caller.send("hi");
    for (const caller of callers) expect((await caller.list()).totalSize).toBe(1);
  });
});

test("the executor sees the platform's user, and the builder's user keeps its other fields", async () => {
  const script = ({ message, request: { context } }) => message(`${context.user.userName} ${context.user.role}`);
  const { client } = await startA2A(script, { contextBuilder: async (options) => contextBuilder(options) });
  const seenBy = async (caller) => (await caller.send("hi")).message.parts[0].text;
  expect(await seenBy(client.as("ada"))).toBe("ada undefined");
  expect(await seenBy(client.as("ada").with({ "x-app-user": "x" }))).toBe('["ada","x"] admin');
});

describe("hosted", () => {
  async function startHosted(options) {
    vi.stubEnv("FOUNDRY_HOSTING_ENVIRONMENT", "1");
    return startA2A(echo, { taskStore: new MemoryTaskStore(), ...options });
  }

  test("a caller who cannot be told from others is refused, and a call id is not enough for a supplied store", async () => {
    const { client, logs, url } = await startHosted({ contextBuilder });
    for (const caller of [client, client.as(""), client.with({ "x-agent-foundry-call-id": "call-1" })]) {
      const answers = [
        await caller.send("hi"),
        await caller.list(),
        await caller.get("t"),
        (await caller.stream("hi").next()).value,
      ];
      for (const { error } of answers)
        expect(error).toMatchObject({ code: -32603, message: expect.stringContaining("identity") });
    }
    expect(logs.some(({ msg }) => msg.includes("likely cause"))).toBe(true);
    expect(stateOf(await client.as("ada").send("hi"))).toBe("COMPLETED");
    expect(stateOf(await client.with({ "x-app-user": "x" }).send("hi"))).toBe("COMPLETED");
    expect((await fetch(`${url}/a2a/.well-known/agent-card.json`)).status).toBe(200);
  });

  test("allowAnonymous opts out", async () => {
    expect(stateOf(await (await startHosted({ allowAnonymous: true })).client.send("hi"))).toBe("COMPLETED");
  });
});

describe("tenants", () => {
  const sendTo = (client, tenant) => client.call("SendMessage", { tenant, message: userMessage("hi") });
  const total = async (client, tenant) => (await client.list({ tenant })).totalSize;

  test("a tenant is a namespace", async () => {
    const { client } = await startA2A(echo);
    await sendTo(client, "one");
    expect([await total(client, "one"), await total(client, "two"), await total(client)]).toEqual([1, 0, 0]);
  });

  test.each(["card", "builder"])(
    "one that the %s sets may be repeated or left out, but not changed",
    async (source) => {
      const card = testCard({ supportedInterfaces: [{ url: "/a2a", protocolBinding: "JSONRPC", tenant: "one" }] });
      const client = (await startA2A(echo, source === "card" ? { card } : { contextBuilder })).client.with({
        "x-app-tenant": "one",
      });
      await Promise.all([sendTo(client, "one"), sendTo(client)]);
      expect([await total(client, "one"), (await sendTo(client, "two")).error.code]).toEqual([2, -32602]);
    },
  );
});

test("extensions are required, narrowed to the card's, and echoed when activated", async () => {
  const card = testCard({
    capabilities: { streaming: true, extensions: [{ uri: "urn:a", required: true }, { uri: "urn:b" }] },
  });
  const script = ({ message, request: { context } }) => [
    context.addActivatedExtension("urn:a"),
    message(`${context.requestedExtensions}`),
  ];
  const { client } = await startA2A(script, { card });
  expect((await client.send("hi")).error).toMatchObject({ code: -32008, message: expect.stringContaining("urn:a") });
  for (const method of ["SendMessage", "SendStreamingMessage"]) {
    const response = await client
      .with({ "a2a-extensions": "urn:a, urn:other,urn:b" })
      .post(method, { message: userMessage("hi") });
    expect([response.headers.get("a2a-extensions"), await response.text()]).toEqual([
      "urn:a",
      expect.stringContaining('"urn:a,urn:b"'),
    ]);
  }
});
