// One way to start, answer, read and cancel a run on each protocol, so that one table of cases serves them all.
import { randomUUID } from "node:crypto";
import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import { defineAgent } from "foundry-agent-host";
import { a2a } from "foundry-agent-host/a2a";
import { invocations } from "foundry-agent-host/invocations";
import { responses, textOf } from "foundry-agent-host/responses";
import { vi } from "vitest";
import { startHost } from "../support/host.ts";
import { request } from "../support/request.ts";
import { startServices } from "../support/services.ts";

export const PLACES = ["local", "hosted"];

const json = (url, method, headers, body, signal) =>
  request(url, {
    method,
    signal,
    headers: { "content-type": "application/json", ...headers },
    body: JSON.stringify(body),
  });
const present = (headers) => Object.fromEntries(Object.entries(headers).filter(([, value]) => value !== undefined));

/**
 * Each reply is `{ state, text, code, id, conversation, response, body }`. The state is working, paused, completed, failed
 * or canceled, and a refusal is failed too. `send` takes `{ after, key, background, signal, headers }`, where `after` is an
 * earlier reply, whose question a way names if it can.
 */
const WAYS = {
  invocations: (url, identity) => invocationsClient(url, identity, true),
  session: (url, identity) => invocationsClient(url, identity, false),
  responses: (url, identity) => responsesClient(url, identity, (after) => ({ previous_response_id: after?.id })),
  conversation: (url, identity) =>
    responsesClient(url, identity, (after, key) => ({ conversation: after?.conversation ?? key ?? randomUUID() })),
  a2a: a2aClient,
};
export const ALL_WAYS = Object.keys(WAYS);
export const PROTOCOLS = ["invocations", "responses", "a2a"];
/** The ways in which a message names nothing. */
export const CHATS = ["session", "conversation"];

function invocationsClient(url, identity, isNamed) {
  async function read(response, isStatus) {
    const body = await response.json();
    const ids = {
      id: response.headers.get("x-agent-invocation-id"),
      conversation: response.headers.get("x-agent-session-id"),
    };
    const reply = { ...ids, response, body, questionId: body?.questionId };
    if (!response.ok) return { ...reply, state: "failed", code: body.errorCode ?? body.error.code, text: body.detail };
    if (body?.status === "input_required") return { ...reply, state: "paused", text: body.question };
    const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));
    if (!isStatus && response.status !== 202) return { ...reply, state: "completed", text: asText(body) };
    const state = { in_progress: "working", cancelled: "canceled" }[body.status] ?? body.status;
    return { ...reply, state, code: body.error?.errorCode, text: asText(body.result) };
  }
  const byId = async (method, path, { conversation }) => ({
    ...(await read(await json(`${url}/invocations/${path}`, method, identity()), true)),
    conversation,
  });
  return {
    async send(text, { after, key, background, signal, headers } = {}) {
      const own = {
        "x-client-idempotency-key": key,
        "x-client-question-id": isNamed ? after?.questionId : undefined,
        "x-client-background": background ? "true" : undefined,
      };
      const target = `${url}/invocations${after ? `?agent_session_id=${after.conversation}` : ""}`;
      return read(
        await request(target, {
          method: "POST",
          headers: { ...identity(), ...present(own), ...headers },
          body: text,
          signal,
        }),
      );
    },
    get: (reply) => byId("GET", reply.id, reply),
    cancel: (reply) => byId("POST", `${reply.id}/cancel`, reply),
  };
}

function responsesClient(url, identity, link) {
  async function read(response) {
    const body = await response.json();
    if (!response.ok) return { state: "failed", code: body.error.code, response, body };
    const state = { in_progress: "working", cancelled: "canceled" }[body.status] ?? body.status;
    const isPaused = body.metadata.status === "input_required";
    const text = isPaused ? body.output.map(textOf).findLast(Boolean) : body.output.map(textOf).join("");
    const ids = { id: body.id, conversation: body.metadata.conversationId };
    return { ...ids, state: isPaused ? "paused" : state, text, code: body.error?.code, response, body };
  }
  const call = async (method, path, headers, ...rest) =>
    read(await json(`${url}/responses${path}`, method, { ...identity(), ...headers }, ...rest));
  return {
    send: (input, { after, key, background, signal, headers, ...more } = {}) =>
      call(
        "POST",
        "",
        { ...present({ "idempotency-key": key }), ...headers },
        { input, background, ...link(after, key), ...more },
        signal,
      ),
    get: ({ id }) => call("GET", `/${id}`),
    cancel: ({ id }) => call("POST", `/${id}/cancel`),
    delete: ({ id }) => json(`${url}/responses/${id}`, "DELETE", identity()),
  };
}

function a2aClient(url, identity) {
  const STATES = { SUBMITTED: "working", INPUT_REQUIRED: "paused", REJECTED: "failed" };
  async function call(method, params, { signal, headers } = {}) {
    const allHeaders = { "a2a-version": "1.0", ...identity(), ...headers };
    const response = await json(
      `${url}/a2a`,
      "POST",
      allHeaders,
      { jsonrpc: "2.0", id: randomUUID(), method, params },
      signal,
    );
    const { result, error } = await response.json();
    if (error)
      return { state: "failed", code: error.data?.[0]?.metadata?.errorCode ?? error.code, response, body: error };
    const task = result.task ?? result;
    const name = task.status.state.replace("TASK_STATE_", "");
    const state = STATES[name] ?? name.toLowerCase();
    const said = task.status.message?.parts[0].text;
    const text = state === "completed" ? task.artifacts[0].parts[0].text : said;
    const code = state === "failed" ? JSON.parse(said).errorCode : undefined;
    return { id: task.id, conversation: task.contextId, state, text, code, response, body: task };
  }
  return {
    call,
    send(text, { after, key = randomUUID(), background, role = "ROLE_USER", configuration, ...options } = {}) {
      const ids = { contextId: after?.conversation, taskId: after?.state === "paused" ? after.id : undefined };
      const message = { messageId: key, role, parts: [{ text }], ...ids };
      return call(
        "SendMessage",
        { message, configuration: { returnImmediately: background, ...configuration } },
        options,
      );
    },
    get: ({ id }) => call("GetTask", { id }),
    cancel: ({ id }) => call("CancelTask", { id }),
  };
}

/**
 * Serves an agent on all three protocols, on files of its own or on the emulated services. The result is a client of
 * that way. `again(changes)` starts another host on the same storage, and `as(user)` is another caller.
 */
export async function startRuns(
  place,
  way,
  definition,
  { leaseSeconds, a2a: a2aOptions, responses: responsesOptions, ...options } = {},
) {
  vi.stubEnv("AGENTSERVER_STATE_ROOT", mkdtempSync(join(process.env.AGENTSERVER_STATE_ROOT, "runs")));
  const services = place === "hosted" ? await startServices() : undefined;
  const records = [];
  async function again(changes = {}) {
    const agent = defineAgent({ name: "test", description: "A test.", ...definition, ...changes });
    const served = { agent, leaseSeconds, audit: (record) => records.push(record) };
    const protocols = [
      a2a({ ...served, ...a2aOptions }),
      invocations(served),
      responses({ ...served, ...responsesOptions }),
    ];
    const started = await startHost({ protocols, ...options });
    // Hosted, only storage knows who a caller is, which is the harder case.
    const identity = (user) =>
      services ? { "x-agent-foundry-call-id": services.callIdFor(user) } : { "x-agent-user-id": user };
    const as = (user) => WAYS[way](started.url, () => identity(user));
    return { ...started, ...as("ann"), as, again, services, records, headers: identity("ann") };
  }
  return again();
}

/** Reads a run until it is no longer working. */
export async function settled(client, reply) {
  for (;;) {
    const now = await client.get(reply);
    if (now.state !== "working") return now;
    await new Promise((resolve) => setTimeout(resolve, 50));
  }
}
