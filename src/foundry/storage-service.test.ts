import { inspect } from "node:util";
import { expect, test } from "vitest";
import { countingCredential, startRecorder } from "../../test/foundry/recorder.ts";
import { RETRY_POLICY, retryDelay } from "./retry.js";
import { StorageService } from "./storage-service.js";

async function start(answer, { policy, credential = countingCredential(), suffix = "" } = {}) {
  const { origin, received } = await startRecorder(answer);
  const quick = { ...RETRY_POLICY, backOffMilliseconds: 1, ...policy };
  const service = new StorageService({ projectEndpoint: `${origin}/p${suffix}` }, credential, quick);
  return { received, send: () => service.request({ method: "POST", path: "things", query: { a: "b/c" }, body: "{}" }) };
}

const statuses =
  (...list) =>
  (response, count) =>
    response.writeHead(list[count - 1] ?? list.at(-1)).end("<html>");

test.each(["", "/storage"])("the URL of an endpoint that ends in %j", async (suffix) => {
  const { send, received } = await start(undefined, { suffix });
  expect(await send()).toMatchObject({ status: 200, body: {} });
  expect(received[0].url).toBe("/p/storage/things?api-version=v1&a=b%2Fc");
});

test("one 401 is tried again with a new token, and has changed nothing", async () => {
  const { send, received } = await start(statuses(401, 409));
  await expect(send()).rejects.toMatchObject({ code: "conflict", retried: false });
  expect(received.map(({ headers }) => headers.authorization)).toEqual(["Bearer token-1", "Bearer token-2"]);
});

test("a lasting 500 names the credential as a likely cause", async () => {
  await expect((await start(statuses(500))).send()).rejects.toThrow(/not the agent's own identity/);
});

test("passing failures are retried", async () => {
  const { send } = await start(statuses(408, 429, 500, 502, 201));
  expect(await send()).toMatchObject({ status: 201, body: undefined });
});

test.each([
  [[503], 5, { code: "unavailable", transient: true, retried: true }],
  [[429], 5, { code: "unavailable", transient: true, retried: false }],
  [[500, 409], 2, { code: "conflict", transient: false, retried: true }],
  [[400], 1, { code: "invalid", transient: false, retried: false }],
  [[501], 1, { code: "unavailable", transient: false }],
  [[307], 1, { code: "unavailable", transient: false }],
])("replies %j end after %i attempts", async (list, attempts, error) => {
  const { send, received } = await start(statuses(...list));
  await expect(send()).rejects.toMatchObject({ ...error, status: list.at(-1) });
  expect(received).toHaveLength(attempts);
});

test.each([
  ["no reply", () => {}],
  ["a body that never ends", (response) => response.write("{")],
])("%s runs into the time limit", async (_name, answer) => {
  const { send } = await start(answer, { policy: { attempts: 2, attemptMilliseconds: 50 } });
  await expect(send()).rejects.toMatchObject({ code: "unavailable", transient: true });
});

test("the total limit holds however many attempts are left", async () => {
  const { send } = await start(() => {}, {
    policy: { attempts: 1000, attemptMilliseconds: 1e6, totalMilliseconds: 50 },
  });
  await expect(send()).rejects.toMatchObject({ code: "unavailable" });
});

test("a Retry-After beyond the total limit is not waited for", async () => {
  const { send, received } = await start((response) => response.writeHead(429, { "retry-after": "3600" }).end());
  await expect(send()).rejects.toMatchObject({ status: 429, transient: true });
  expect(received).toHaveLength(1);
});

test.each([
  [{ "retry-after": "2" }, 2000],
  [{ "retry-after": "2", "retry-after-ms": "30" }, 30],
  [{ "x-ms-retry-after-ms": "40" }, 40],
  [{ "retry-after": "Thu, 01 Jan 2026 00:00:05 GMT", date: "Thu, 01 Jan 2026 00:00:00 GMT" }, 5000],
  [{ "retry-after": "soon" }, 0],
])("%j asks for %i ms", (headers, milliseconds) => {
  expect(retryDelay({ backOffMilliseconds: 0 }, 1, new Headers(headers))).toBe(milliseconds);
});

test("a credential that fails or hangs gives no_token, and nothing is sent", async () => {
  for (const getToken of [async () => null, () => new Promise(() => {})]) {
    const { send, received } = await start(undefined, {
      credential: { getToken },
      policy: { attemptMilliseconds: 10 },
    });
    await expect(send()).rejects.toMatchObject({ code: "no_token", retried: false });
    expect(received).toEqual([]);
  }
});

test("the service's message is kept for the caller, and out of what a logger prints", async () => {
  const body = { error: { code: "bad_key", message: "The key secret-key is bad.", param: "key" } };
  const { send } = await start((response) =>
    response.writeHead(400, { "x-request-id": "r1" }).end(JSON.stringify(body)),
  );
  const error = await send().catch((thrown) => thrown);
  expect([error.body, error.message]).toEqual([body, "Foundry storage answered 400 (bad_key, field key, request r1)."]);
  expect(inspect(error) + JSON.stringify(error)).not.toContain("secret-key");
});
