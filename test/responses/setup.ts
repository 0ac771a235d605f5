import { randomUUID } from "node:crypto";
import { responses, textOf } from "foundry-agent-host/responses";
import OpenAI from "openai";
import { deferred } from "../support/deferred.ts";
import { startHost } from "../support/host.ts";
import { startServices } from "../support/services.ts";
import { collect, sseEvents } from "../support/sse.ts";

export const PLACES = ["local", "hosted"];

/**
 * Starts a Responses agent, with local files or on the emulated Foundry. The result is a caller of its own, and
 * `as(user)` gives another. `again()` starts a second host on the same storage.
 */
export async function startAgent(
  place,
  respond,
  { store, allowAnonymous, leaseSeconds, replayBytes, ...options } = {},
) {
  const services = place === "hosted" ? await startServices() : undefined;
  // The tests of one file share the local files.
  const test = randomUUID();
  const identify = (user) => services?.as(user) ?? { "x-agent-user-id": `${user}-${test}` };
  async function again() {
    const protocol = responses({ respond, store, allowAnonymous, leaseSeconds, replayBytes });
    const started = await startHost({ protocols: [protocol], ...options });
    const as = (user) => caller(started.url, () => identify(user));
    return { ...started, ...as("alice"), as, services, again };
  }
  return again();
}

/** An OpenAI client and plain HTTP calls, which send `identity()` anew with each request. */
export function caller(url, identity = () => ({})) {
  const send = (target, init) =>
    fetch(target, { ...init, headers: { ...identity(), ...Object.fromEntries(new Headers(init.headers)) } });
  const request = (method, path, body, { headers, signal } = {}) =>
    send(`${url}/responses${path}`, {
      method,
      signal,
      headers: { "content-type": "application/json", ...headers },
      body: typeof body === "string" ? body : JSON.stringify(body),
    });
  async function call(...args) {
    const response = await request(...args);
    const isStream = response.headers.get("content-type").startsWith("text/event-stream");
    const events = isStream ? (await collect(sseEvents(response))).map(({ data }) => data) : undefined;
    const body = events ? events.at(-1)?.response : await response.json();
    return { status: response.status, headers: response.headers, body, events };
  }
  return {
    openai: new OpenAI({ baseURL: url, apiKey: "unused", maxRetries: 0, fetch: send }).responses,
    request,
    call,
    post: (body, options) => call("POST", "", body, options),
    get: (path) => call("GET", `/${path}`),
  };
}

export function newId() {
  return `caresp_0123456789abcdef00${randomUUID().replaceAll("-", "")}`;
}

export function outputText(response) {
  return response.output.map(textOf).join("");
}

export const echo = (request) => request.inputText;

/** A handler that says "before ", waits for `release()` whatever its signal says, and says "after". */
export function heldHandler() {
  const [entered, released, closed] = [deferred(), deferred(), deferred()];
  async function* respond(_request, context) {
    try {
      yield "before ";
      entered.resolve(context);
      await released.promise;
      yield "after";
    } finally {
      closed.resolve();
    }
  }
  return { respond, entered: entered.promise, release: released.resolve, closed: closed.promise };
}

export function memoryStore() {
  const values = new Map();
  return {
    values,
    get: async (key) => values.get(key),
    create: async (key, value) => !values.has(key) && Boolean(values.set(key, value)),
    delete: async (key) => values.delete(key),
  };
}
