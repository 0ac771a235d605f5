import { randomBytes } from "node:crypto";
import { once } from "node:events";
import type { ServerResponse } from "node:http";
import type { HttpBindings } from "@hono/node-server";
import type { Context, HonoRequest } from "hono";
import { HostError } from "../../host/errors.js";
import { objectIn } from "../../host/fields.js";
import { readBody } from "../../host/http/body.js";
import { decodeText } from "../../host/http/body-text.js";
import { type HeaderMap, SESSION_ID_HEADER } from "../../host/http/headers.js";
import type { CallDetail, ProtocolName, SpanView } from "../../inspector/view.js";
import { BODY_BYTES } from "../guesses.js";
import { summaryOf } from "../journal/journal.js";
import { Lines } from "../lines.js";
import { shorten } from "../recent.js";
import { Refusal } from "../refusal.js";
import { excerptInto } from "./excerpt.js";
import { agentNamed, type Platform, type Project } from "./platform.js";
import type { Reply } from "./reply.js";

const TRACEPARENT = /^[\da-f]{2}-(?!0{32})([\da-f]{32})-[\da-f]{16}-/;
const SHARED_PREFIX = /^\/api\/projects\/local\/(agents\/[^/]+\/endpoint\/(protocols\/(openai\/)?)?)?/;
const SECRET_HEADER = /^(authorization|cookie|proxy-authorization|(x-)?api-key)$/;
/** How a stream of Responses or Invocations ends its turn. */
const LAST_EVENT = /^(event: ?(result|input_required|error|response\.(completed|failed|incomplete))|data: ?\[DONE\])$/;
const LAST_EVENT_LENGTH = 64;

export type NodeContext = Context<{ Bindings: HttpBindings }>;

/** One request to the gateway. It is the root of a trace, and leaves a record in the journal. */
export class Call {
  readonly project: Project;
  /** The agent in the path. Where the path names none that exists it is the first, and `record.agent` is absent. */
  readonly platform: Platform;
  /** The agent's name as the path has it. */
  readonly agentName: string | undefined;
  readonly req: HonoRequest;
  readonly url: URL;
  readonly headers: HeaderMap;
  readonly record: CallDetail;
  /** Aborts when the reply has been sent or the caller has left. */
  readonly ended: AbortSignal;
  /** Whether the reply has carried the end of its turn. Clients stop reading there, before the stream closes. */
  isAnswered = false;
  readonly #outgoing: ServerResponse;
  readonly #root: SpanView;
  #body: Promise<Buffer> | undefined;

  constructor(project: Project, { req, env }: NodeContext, protocol: ProtocolName | undefined) {
    this.agentName = req.param("agent") ?? req.param("agentAction")?.split(":")[0];
    const agent = agentNamed(project, this.agentName);
    this.project = project;
    this.platform = agent ?? project.agents[0];
    this.req = req;
    this.url = new URL(req.url);
    this.headers = env.incoming.headers as HeaderMap;
    this.#outgoing = env.outgoing;
    const label = shorten(`${req.method} ${req.path.replace(SHARED_PREFIX, "")}`, 100);
    this.#root = gatewaySpan("Gateway", undefined);
    this.record = {
      id: this.#root.id,
      traceId: TRACEPARENT.exec(this.headers.traceparent ?? "")?.[1] ?? randomBytes(16).toString("hex"),
      agent: agent?.settings.name,
      label,
      protocol,
      user: undefined,
      sessionId: undefined,
      startedAt: this.#root.start,
      durationMs: undefined,
      status: undefined,
      problem: undefined,
      notes: [],
      method: req.method,
      url: req.url,
      request: { headers: shownHeaders(this.headers), body: "", whole: true },
      forwarded: undefined,
      reply: { headers: {}, body: "", whole: true },
      spans: [this.#root],
      logs: [],
    };
    const end = new AbortController();
    this.ended = end.signal;
    env.outgoing.on("close", () => {
      this.#finish();
      end.abort();
    });
    project.journal.addCall(this.record);
  }

  /** The caller. Routes run only once there is one. */
  get user(): string {
    return this.record.user as string;
  }

  body(): Promise<Buffer> {
    this.#body ??= this.#readBody();
    return this.#body;
  }

  async text(): Promise<string> {
    const bytes = await this.body();
    try {
      return decodeText(bytes, this.req.header());
    } catch (error) {
      throw new Refusal("bad_request", (error as Error).message);
    }
  }

  /** The body as a JSON object. An empty body is an empty object. */
  async object(): Promise<Record<string, unknown>> {
    const body = objectIn((await this.text()) || "{}");
    if (!body) throw new Refusal("bad_request", "The body must be a JSON object.");
    return body;
  }

  async #readBody(): Promise<Buffer> {
    const bytes = await readBody(this.req, Number(this.headers["content-length"]), BODY_BYTES).catch((error) => {
      this.record.request.whole = false;
      const isTooLarge = error instanceof HostError && error.code === "body_too_large";
      if (isTooLarge) throw new Refusal("body_too_large", `The request body is over ${BODY_BYTES} bytes.`);
      throw new Refusal("bad_request", error.message);
    });
    const excerpt = excerptInto(this.record.request);
    excerpt.write(bytes);
    excerpt.end();
    return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  }

  /** Shows a step of the gateway's own in the trace. */
  async span<T>(name: string, work: () => Promise<T>): Promise<T> {
    const span = gatewaySpan(name, this.#root.id);
    this.record.spans.push(span);
    try {
      return await work();
    } catch (error) {
      span.failed = true;
      throw error;
    } finally {
      span.end = Date.now();
    }
  }

  /** Sends each chunk as it comes. If the body fails, the caller sees a broken connection and not a short reply. */
  async send({ status, headers, body }: Reply): Promise<void> {
    if (this.ended.aborted) return;
    const { record } = this;
    const ids = { "x-request-id": record.traceId, "apim-request-id": record.id };
    record.status = status;
    record.reply.headers = { ...headers, ...ids, ...(record.sessionId && { [SESSION_ID_HEADER]: record.sessionId }) };
    // The inspector shares this origin, so a browser must run nothing that an agent sends.
    this.#outgoing.setHeader("content-security-policy", "sandbox");
    this.#outgoing.writeHead(status, record.reply.headers).flushHeaders();
    const excerpt = excerptInto(record.reply);
    const lines = new Lines(LAST_EVENT_LENGTH, (line) => {
      this.isAnswered ||= LAST_EVENT.test(line);
    });
    try {
      for await (const chunk of body) {
        excerpt.write(chunk);
        lines.write(chunk);
        this.platform.journal.changed();
        if (!this.#outgoing.write(chunk)) await once(this.#outgoing, "drain", { signal: this.ended });
      }
      excerpt.end();
      this.#outgoing.end();
    } catch {
      if (!this.ended.aborted) record.problem = "The sandbox broke off its reply.";
      this.#outgoing.socket?.destroySoon();
    }
  }

  #finish(): void {
    const { record } = this;
    if (!this.#outgoing.writableEnded && !this.isAnswered) record.problem ??= "The caller left.";
    const { label, user, sessionId, status, problem } = record;
    const attributes = Object.entries({ request: label, user, session: sessionId, status, problem }).filter(
      ([, value]) => value,
    );
    this.#root.attributes = Object.fromEntries(attributes.map(([key, value]) => [key, String(value)]));
    record.durationMs = Date.now() - record.startedAt;
    Object.assign(this.#root, { end: record.startedAt + record.durationMs, failed: problem !== undefined });
    this.platform.journal.report({ type: "request", request: summaryOf(record) });
  }
}

function gatewaySpan(name: string, parentId: string | undefined): SpanView {
  const id = randomBytes(8).toString("hex");
  return { id, parentId, name, source: "gateway", start: Date.now(), end: undefined, failed: false, attributes: {} };
}

/** Node reads a header's bytes as Latin-1, and people type UTF-8. */
export function shownHeaders(headers: HeaderMap): Record<string, string> {
  const shown = Object.entries(headers).filter(([name]) => !SECRET_HEADER.test(name));
  return Object.fromEntries(shown.map(([name, value]) => [name, Buffer.from(String(value), "latin1").toString()]));
}
