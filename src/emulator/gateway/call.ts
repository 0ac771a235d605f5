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
import { shorten } from "../recent.js";
import { Refusal } from "../refusal.js";
import { excerptInto } from "./excerpt.js";
import { isLatin1, shownHeaders } from "./header-text.js";
import { OutcomeWatch } from "./outcome.js";
import { agentNamed, type Platform, type Project } from "./platform.js";
import type { Reply } from "./reply.js";

const TRACEPARENT = /^[\da-f]{2}-(?!0{32})([\da-f]{32})-[\da-f]{16}-/;
const SHARED_PREFIX = /^\/api\/projects\/local\/(agents\/[^/]+\/endpoint\/(protocols\/(openai\/)?)?)?/;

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
  /** Set for a reply that has no end of its own, so that its caller has to leave. */
  isAnswered = false;
  readonly #outgoing: ServerResponse;
  readonly #root: SpanView;
  #body: Promise<Buffer> | undefined;
  #watch: OutcomeWatch | undefined;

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
    const traceId = TRACEPARENT.exec(this.headers.traceparent ?? "")?.[1] ?? randomBytes(16).toString("hex");
    this.record = {
      id: this.#root.id,
      traceId,
      correlationId: traceId,
      clientRequestId: this.headers["x-ms-client-request-id"]?.slice(0, 100),
      agent: agent?.settings.name,
      label,
      protocol,
      user: undefined,
      sessionId: undefined,
      startedAt: this.#root.start,
      durationMs: undefined,
      status: undefined,
      isTurn: false,
      turnId: undefined,
      outcome: undefined,
      isWorking: false,
      attachments: 0,
      problem: undefined,
      notes: [],
      method: req.method,
      url: req.url,
      request: { headers: shownHeaders(this.headers), body: "", whole: true },
      latin1Headers: Object.keys(this.headers).filter((name) => isLatin1(String(this.headers[name]))),
      hasBody: true,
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

  /** Marks the call as one that carries a message for the agent. */
  beginTurn(): void {
    Object.assign(this.record, { isTurn: true, isWorking: true });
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
    if (!this.record.request.whole) this.project.journal.keepBody(this.record.id, bytes);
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
    if (record.protocol) this.#watch = new OutcomeWatch(record, record.protocol, this.platform.journal);
    try {
      for await (const chunk of body) {
        excerpt.write(chunk);
        this.#watch?.write(chunk);
        this.platform.journal.changed();
        if (!this.#outgoing.write(chunk)) await once(this.#outgoing, "drain", { signal: this.ended });
      }
      excerpt.end();
      await this.#watch?.end();
      if (status >= 400) record.problem ??= `The agent answered ${status}.`;
      this.#outgoing.end();
    } catch {
      this.#watch?.abandon();
      if (!this.ended.aborted) record.problem = "The sandbox broke off its reply.";
      this.#outgoing.socket?.destroySoon();
    }
  }

  #finish(): void {
    const { record } = this;
    const isAnswered = this.isAnswered || this.#watch?.isAnswered;
    if (!this.#outgoing.writableEnded && !isAnswered) record.problem ??= "The caller left.";
    // Only on A2A is a turn sure to go on without its caller.
    if (record.problem && (record.protocol !== "a2a" || !record.turnId)) record.isWorking = false;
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
