import { createOpenAI } from "@ai-sdk/openai";
import { foundryFetch, foundryOpenAI } from "foundry-agent-host";
import OpenAI from "openai";
import { describe, expect, test, vi } from "vitest";
import { startRequestRunner } from "../support/services.ts";
import { countingCredential, startRecorder } from "./recorder.ts";

const PASSED_ON = {
  "x-agent-foundry-call-id": "call-1",
  "x-client-correlation-id": "correlation-1",
  traceparent: "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01",
  tracestate: "vendor=1",
};
const INBOUND = { ...PASSED_ON, "x-agent-user-id": "ada-lovelace", "x-client-secret": "hunter2" };

async function start({ answer, credential = countingCredential() } = {}) {
  const { origin, received } = await startRecorder(answer);
  const endpoint = `${origin}/api/projects/p`;
  vi.stubEnv("FOUNDRY_PROJECT_ENDPOINT", `${endpoint}/`);
  const { inRequest } = await startRequestRunner({ credential });
  const tokens = () => received.map(({ headers }) => headers.authorization);
  return { origin, endpoint, received, credential, tokens, inRequest: (work) => inRequest(INBOUND, work) };
}

describe("under the project endpoint", () => {
  test("a call gets the token and the request's context, and never the user id", async () => {
    const { endpoint, received, inRequest, credential } = await start();
    await inRequest(() =>
      foundryFetch(`${endpoint}/x?a=1`, { headers: { "X-Agent-User-Id": "ada-lovelace", a: "b" } }),
    );
    expect(received[0].headers).toMatchObject({ ...PASSED_ON, authorization: "Bearer token-1", a: "b" });
    expect(JSON.stringify(received)).not.toMatch(/ada-lovelace|hunter2/);
    expect(credential.scopes).toEqual(["https://ai.azure.com/.default"]);
  });

  test("outside a request it gets the token alone, or a call id that was saved", async () => {
    const { endpoint, received, tokens } = await start();
    await foundryFetch(new URL(endpoint));
    await foundryFetch(endpoint, { headers: { "x-agent-foundry-call-id": "saved" } });
    expect(tokens()).toEqual(["Bearer token-1", "Bearer token-1"]);
    expect(received.map(({ headers }) => headers["x-agent-foundry-call-id"])).toEqual([undefined, "saved"]);
  });

  test("a Request keeps its method, headers and body", async () => {
    const { endpoint, received } = await start();
    const headers = { authorization: "Bearer key", a: "b" };
    await foundryFetch(new Request(`${endpoint}/x`, { method: "POST", headers, body: "text" }));
    expect(received).toMatchObject([
      { method: "POST", body: "text", headers: { a: "b", authorization: "Bearer token-1" } },
    ]);
  });

  test("a redirect is returned, not followed", async () => {
    const other = await startRecorder();
    const { endpoint } = await start({
      answer: (response) => response.writeHead(307, { location: other.origin }).end(),
    });
    expect((await foundryFetch(endpoint, { redirect: "follow" })).status).toBe(307);
    expect((await foundryFetch(new Request(endpoint))).status).toBe(307);
    await expect(foundryFetch(endpoint, { redirect: "error" })).rejects.toThrow();
    expect(other.received).toEqual([]);
  });

  test("plain HTTP that is not loopback is refused before a token is asked for", async () => {
    const { credential } = await start();
    const fetch = vi.spyOn(globalThis, "fetch").mockResolvedValue(new Response());
    vi.stubEnv("FOUNDRY_PROJECT_ENDPOINT", "http://127.0.0.1.invalid/p");
    await expect(foundryFetch("http://127.0.0.1.invalid/p/x")).rejects.toThrow(/must use https/);
    expect([credential.scopes, fetch.mock.calls]).toEqual([[], []]);
    fetch.mockRestore();
  });
});

test("any other URL gets a plain fetch", async () => {
  const other = await startRecorder();
  const { origin, endpoint, received, inRequest, credential } = await start();
  const outside = ["2/x", "/../q", "/%2e%2E/q", "/..\\q", "/..%2Fq", "/a%2f..%2f..%2fq", "/..;/q"];
  const urls = [...outside.map((rest) => endpoint + rest), origin, `${other.origin}/api/projects/p/x`];
  for (const url of urls) await inRequest(() => foundryFetch(url, { headers: { authorization: "mine" } }));
  vi.stubEnv("FOUNDRY_PROJECT_ENDPOINT", "");
  await inRequest(() => foundryFetch(endpoint, { headers: { authorization: "mine" } }));
  const headers = [...received, ...other.received].map((request) => request.headers);
  expect(headers.map(({ authorization }) => authorization)).toEqual(Array(urls.length + 1).fill("mine"));
  expect(JSON.stringify(headers)).not.toMatch(/x-agent|x-client|trace/);
  expect(credential.scopes).toEqual([]);
});

describe("tokens", () => {
  test("one near its end is refreshed, once for concurrent callers", async () => {
    const { endpoint, tokens } = await start({ credential: countingCredential(60) });
    for (let round = 0; round < 3; round++) await Promise.all([1, 2].map(() => foundryFetch(endpoint)));
    expect(tokens()).toEqual([1, 1, 2, 2, 2, 2].map((n) => `Bearer token-${n}`));
  });

  test("a failure is not cached, and a token that is still valid bridges one", async () => {
    const down = new Error("The token endpoint is down.");
    const { endpoint, tokens } = await start({ credential: countingCredential(down, 200, down) });
    await expect(foundryFetch(endpoint)).rejects.toBe(down);
    for (let call = 0; call < 3; call++) await foundryFetch(endpoint);
    expect(tokens()).toEqual(["Bearer token-2", "Bearer token-2", "Bearer token-4"]);
  });

  test("a refresh that hangs is waited for once, not by every call", async () => {
    const getToken = vi.fn(() => new Promise(() => {}));
    getToken.mockResolvedValueOnce({ token: "old", expiresOnTimestamp: Date.now() + 200_000 });
    const { endpoint, tokens } = await start({ credential: { getToken } });
    for (let call = 0; call < 2; call++) await foundryFetch(endpoint);
    // With the clock stopped, a call that began another wait would never end.
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
    await foundryFetch(endpoint).finally(vi.useRealTimers);
    expect([tokens(), getToken.mock.calls.length]).toEqual([Array(3).fill("Bearer old"), 2]);
  });

  test("one that was refused is not used again", async () => {
    const { endpoint, tokens } = await start({
      answer: (response, n) => response.writeHead(n === 1 ? 401 : 200).end(),
    });
    for (let call = 0; call < 3; call++) await foundryFetch(endpoint);
    expect(tokens()).toEqual(["Bearer token-1", "Bearer token-2", "Bearer token-2"]);
  });

  test("a signal ends the wait for one", async () => {
    const { endpoint } = await start({ credential: { getToken: () => new Promise(() => {}) } });
    await expect(foundryFetch(endpoint, { signal: AbortSignal.timeout(1) })).rejects.toMatchObject({
      name: "TimeoutError",
    });
  });
});

describe("foundryOpenAI", () => {
  const embedding = JSON.stringify({ data: [{ embedding: [0.5] }], usage: { prompt_tokens: 1 } });

  test("serves the openai client and the AI SDK, made outside any request", async () => {
    const { received, inRequest } = await start({ answer: (response) => response.end(embedding) });
    const [openai, provider] = [new OpenAI(foundryOpenAI()), createOpenAI(foundryOpenAI())];
    await inRequest(async () => {
      await openai.embeddings.create({ model: "m", input: "hi", encoding_format: "float" });
      await provider.embedding("m").doEmbed({ values: ["hi"] });
    });
    const expected = {
      url: "/api/projects/p/openai/v1/embeddings",
      headers: { ...PASSED_ON, authorization: "Bearer token-1" },
    };
    expect(received).toMatchObject([expected, expected]);
  });

  test("names the missing variable", () => {
    expect(foundryOpenAI).toThrow(/FOUNDRY_PROJECT_ENDPOINT is not set/);
  });
});
