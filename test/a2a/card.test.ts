import { request } from "node:http";
import { json } from "node:stream/consumers";
import { SendMessageRequest } from "@a2a-js/sdk";
import { ClientFactory } from "@a2a-js/sdk/client";
import { DefaultRequestHandler, InMemoryTaskStore } from "@a2a-js/sdk/server";
import { getRequestContext } from "foundry-agent-host";
import { a2a } from "foundry-agent-host/a2a";
import { expect, test, vi } from "vitest";
import { echo, scripted, startA2A, testCard, userMessage } from "../support/a2a.js";

const PATH = "/.well-known/agent-card.json";
const getCard = async (url, headers) => (await fetch(url + PATH, { headers })).json();

test("every route is served, and a stock client finds the agent from its origin", async () => {
  const { url } = await startA2A(echo);
  const cards = await Promise.all(["", "/a2a", "/invocations/a2a"].map((prefix) => getCard(url + prefix)));
  expect(cards).toEqual(Array(3).fill(cards[0]));
  expect(cards[0].supportedInterfaces).toEqual([
    { url: `${url}/a2a`, protocolBinding: "JSONRPC", protocolVersion: "1.0" },
  ]);
  for (const path of ["/a2a", "/a2a/", "/invocations/a2a"]) {
    const client = await new ClientFactory().createFromAgentCard(
      testCard({ supportedInterfaces: [{ ...cards[0].supportedInterfaces[0], url: url + path }] }),
    );
    expect((await client.sendMessage(SendMessageRequest.fromJSON({ message: userMessage("hi") }))).status.state).toBe(
      3,
    );
  }
  expect((await (await new ClientFactory().createFromUrl(url)).listTasks({ status: 0 })).totalSize).toBe(3);
});

test("the card goes out in wire form, without what is not offered", async () => {
  const securitySchemes = { entra: { httpAuthSecurityScheme: { scheme: "bearer" } } };
  const jsonRpc = { url: "https://example.com/rpc", protocolBinding: "JSONRPC", protocolVersion: "1.0" };
  const card = testCard({
    securitySchemes,
    supportedInterfaces: [{ ...jsonRpc, protocolBinding: "GRPC" }, jsonRpc],
    capabilities: { streaming: true, pushNotifications: true, extendedAgentCard: true },
  });
  expect(await getCard((await startA2A(echo, { card })).url)).toMatchObject({
    securitySchemes,
    supportedInterfaces: [jsonRpc],
    capabilities: { streaming: true, pushNotifications: false, extendedAgentCard: false },
  });
});

test("the card's URL is one that the caller can reach", async () => {
  const { url } = await startA2A(echo);
  const seenAs = (host) =>
    new Promise((resolve) => request(url + PATH, { headers: { host } }, resolve).end()).then(json);
  expect((await seenAs("agent.example:81")).supportedInterfaces[0].url).toBe("http://agent.example:81/a2a");
  expect((await seenAs("0.0.0.0:8088")).supportedInterfaces[0].url).toBe("http://127.0.0.1:8088/a2a");
  vi.stubEnv("AGENTSERVER_PUBLIC_URL", "https://example.com/agents/one/");
  const card = await getCard((await startA2A(echo)).url);
  expect(card.supportedInterfaces[0].url).toBe("https://example.com/agents/one/a2a");
});

test("the card can be cached and revalidated", async () => {
  const { url } = await startA2A(echo);
  const { headers } = await fetch(url + PATH);
  expect(headers.get("cache-control")).toBe("public, max-age=300");
  const statusWith = async (headers) => (await fetch(url + PATH, { headers })).status;
  expect(await statusWith({ "if-none-match": `"other", W/${headers.get("etag")}` })).toBe(304);
  expect(await statusWith({ "if-modified-since": headers.get("last-modified") })).toBe(304);
  expect(await statusWith({ "if-none-match": '"other"', "if-modified-since": headers.get("last-modified") })).toBe(200);
});

test("cardModifier changes a copy for each caller, and its failure stays private", async () => {
  async function cardModifier(card) {
    const { userId } = getRequestContext();
    if (!userId) throw new Error("pw=secret");
    card.name += ` for ${userId}`;
  }
  const { url } = await startA2A(echo, { cardModifier });
  const as = (user) => fetch(url + PATH, { headers: { "x-agent-user-id": user } });
  const [ada, bob, nobody] = [await as("ada"), await as("bob"), await as("")];
  expect([(await ada.json()).name, (await bob.json()).name]).toEqual(["test-agent for ada", "test-agent for bob"]);
  expect(ada.headers.get("etag")).not.toBe(bob.headers.get("etag"));
  expect(ada.headers.get("cache-control")).toContain("private");
  expect([nobody.status, await nobody.json()]).toEqual([500, { detail: "Internal server error" }]);
  expect(nobody.headers.get("x-platform-error-source")).toBe("upstream");
});

test("misuse throws at construction", () => {
  const [card, executor] = [testCard(), scripted(echo)];
  const requestHandler = new DefaultRequestHandler(card, new InMemoryTaskStore(), executor);
  expect(() => a2a({ card })).toThrow("exactly one");
  expect(() => a2a({ card, executor, requestHandler })).toThrow("exactly one");
  expect(() => a2a({ card, requestHandler, taskStore: new InMemoryTaskStore() })).toThrow("keeps its own store");
  expect(() => a2a({ executor })).toThrow("card");
  expect(() => a2a({ card, executor, leaseSeconds: 0 })).toThrow("leaseSeconds");
});

test("a card as it is read from a JSON file keeps its security schemes", async () => {
  const flows = { clientCredentials: { tokenUrl: "https://example.com/token", scopes: { read: "Reads" } } };
  const securitySchemes = {
    a: { httpAuthSecurityScheme: { scheme: "Bearer" } },
    b: { oauth2SecurityScheme: { flows } },
  };
  for (const card of [{ name: "plain", securitySchemes }, testCard({ securitySchemes })]) {
    const { url } = await startA2A(echo, { card });
    expect((await getCard(url)).securitySchemes).toEqual(securitySchemes);
  }
  const card = { name: "old", securitySchemes: { a: { type: "http", scheme: "bearer" } } };
  expect(() => a2a({ card, executor: scripted(echo) })).toThrow('security scheme "a"');
});
