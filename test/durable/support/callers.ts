// A caller for each protocol, with one job that runs in the background. Replies are read as the commands read them.
import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { A2AReader } from "../../../src/client/a2a.ts";
import { InvocationsReader } from "../../../src/client/invocations.ts";
import { isRunning, textsOf } from "../../../src/client/reply.ts";
import { ResponsesReader } from "../../../src/client/responses.ts";
import { contentOf, eventsOf } from "../../../src/client/stream.ts";
import { userMessage } from "../../support/a2a.ts";
import { request } from "../../support/request.ts";

/**
 * Each caller can `send(to, text)`, which starts the job or answers its question, `get(to)` its state, and
 * `follow(to, view)` its events. `to` has `urlOf(protocol, path)`, `headers()` and, behind the gateway, a `session`.
 */
class Caller {
  constructor(label) {
    this.name = `${label} on ${this.constructor.protocol}`;
  }

  start(to, order) {
    return this.send(to, JSON.stringify({ ...order, name: this.name }));
  }

  async request(to, path, { body, headers, signal } = {}) {
    const response = await request(to.urlOf(this.constructor.protocol, path), {
      method: body === undefined ? "GET" : "POST",
      headers: { "content-type": "application/json", "a2a-version": "1.0", ...to.headers(), ...headers },
      body: typeof body === "string" ? body : JSON.stringify(body),
      signal,
    });
    if (!response.ok) throw new Error(`${this.name}: ${response.status} ${await response.text()}`);
    return response;
  }

  /** Polls until the turn is over. A request that fails is not repeated. */
  async outcome(to) {
    for (; ; await sleep(100)) {
      const reply = await this.get(to);
      if (!isRunning(reply.state)) return outcomeOf(reply);
    }
  }

  /** What a follower has seen. Give it to `follow` again to go on after a broken connection. */
  newView() {
    return { reader: new this.constructor.Reader(), cursor: -1 };
  }
}

class A2ACaller extends Caller {
  static protocol = "a2a";
  static Reader = A2AReader;

  #rpc(to, method, params) {
    return this.request(to, "", { body: { jsonrpc: "2.0", id: 1, method, params } });
  }

  async #result(to, method, params) {
    const { result, error } = await (await this.#rpc(to, method, params)).json();
    if (error) throw new Error(`${this.name}: ${error.message}`);
    return result;
  }

  async send(to, text) {
    const message = userMessage(text, { taskId: this.id });
    this.id = (await this.#result(to, "SendMessage", { message, configuration: { returnImmediately: true } })).task.id;
  }

  async get(to) {
    const reader = new A2AReader();
    reader.read({ task: await this.#result(to, "GetTask", { id: this.id }) });
    return reader.reply;
  }

  async follow(to, { reader }) {
    for await (const { body } of eventsOf(await this.#rpc(to, "SubscribeToTask", { id: this.id }))) {
      if (body.error) throw new Error(`${this.name}: ${body.error.message}`);
      reader.read(body.result);
    }
  }
}

class ResponsesCaller extends Caller {
  static protocol = "responses";
  static Reader = ResponsesReader;

  async send(to, input) {
    const leaving = new AbortController();
    const body = { input, previous_response_id: this.id, background: true, stream: true, agent_session_id: to.session };
    const { value } = await eventsOf(await this.request(to, "", { body, signal: leaving.signal })).next();
    this.id = value.body.response.id;
    leaving.abort();
  }

  async get(to) {
    const reader = new ResponsesReader();
    reader.read(await (await this.request(to, `/${this.id}`)).json());
    return reader.reply;
  }

  async follow(to, view) {
    for await (const event of eventsOf(
      await this.request(to, `/${this.id}?stream=true&starting_after=${view.cursor}`),
    )) {
      expect(event.body.sequence_number).toBeGreaterThan(view.cursor);
      view.cursor = event.body.sequence_number;
      view.reader.readEvent(event);
    }
  }
}

class InvocationsCaller extends Caller {
  static protocol = "invocations";
  static Reader = InvocationsReader;

  async send(to, body) {
    const question = this.id && (await this.get(to)).question;
    const headers = { "x-client-background": "true", ...(question && { "x-client-question-id": question.id }) };
    this.id = (await (await this.request(to, "", { body, headers })).json()).id;
  }

  async get(to) {
    const reader = new InvocationsReader();
    reader.readStatus(contentOf(await (await this.request(to, `/${this.id}`)).text()));
    return reader.reply;
  }

  /** Invocations has no cursor: each connection gives the turn's events from the start. */
  async follow(to, view) {
    view.reader = new InvocationsReader();
    const response = await this.request(to, `/${this.id}`, { headers: { accept: "text/event-stream" } });
    for await (const event of eventsOf(response)) view.reader.readEvent(event);
  }
}

/** One caller for each protocol. `each(work)` runs on all at once, and gives the results by protocol. */
export function newCallers(label = "job", protocols = ["a2a", "responses", "invocations"]) {
  const all = [A2ACaller, ResponsesCaller, InvocationsCaller]
    .filter(({ protocol }) => protocols.includes(protocol))
    .map((Kind) => new Kind(label));
  const named = (work) => async (caller) => [caller.constructor.protocol, await work(caller)];
  return { all, each: async (work) => Object.fromEntries(await Promise.all(all.map(named(work)))) };
}

/** What `each` gives when all protocols agree. */
export function onAll(value) {
  return { a2a: value, responses: value, invocations: value };
}

export function outcomeOf(reply) {
  return { state: reply.state, text: textsOf(reply).join(""), code: reply.failure?.code };
}
