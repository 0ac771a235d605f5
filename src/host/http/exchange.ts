import type { Socket } from "node:net";
import type { HonoRequest } from "hono";
import type { Scope } from "../context.js";
import { type ErrorSource, errorDetail, errorSource, refusalFor } from "../errors.js";
import { parseExactJson } from "../json.js";
import type { Limits } from "../limits.js";
import { readBody } from "./body.js";
import { decodeText } from "./body-text.js";
import type { BufferClaim } from "./buffers.js";
import type { Delivery } from "./delivery.js";
import { Feed } from "./feed.js";
import { type HeaderMap, mediaType } from "./headers.js";
import { relay } from "./relay.js";
import { frameStream, SSE_HEADERS } from "./sse.js";

const LARGE_REPLY = 64 * 1024;

/** One request as a protocol sees it: how to read it within the limits, and how to answer. */
export class Exchange {
  /** Hono's view of the request, for `param()`, `query()` and `raw`. It is set when a route matches. */
  req!: HonoRequest;
  /** The request's headers, by lower-case name. */
  readonly headers: HeaderMap;
  /** @internal */
  readonly scope: Scope;
  /** @internal */
  readonly delivery: Delivery;
  /** These go on the response, whoever makes it, and replace any of the same name. Names are in lower case. */
  readonly responseHeaders: Record<string, string>;
  /** The socket's two ends. A request made with `host.fetch` has none. */
  readonly socket: Pick<Socket, "localAddress" | "localPort" | "remoteAddress" | "remotePort"> | undefined;
  /** @internal */
  readonly limits: Limits;
  /** @internal Set on a request that only reads although it is no GET. */
  isRead = false;
  /** @internal The body, if it was there as soon as the headers. */
  arrived: Uint8Array | undefined;
  readonly #buffers: BufferClaim;
  #bytes: Promise<Uint8Array> | undefined;
  #json: unknown;
  #ownReply: Response | undefined;

  /** @internal */
  constructor(
    headers: HeaderMap,
    delivery: Delivery,
    responseHeaders: Record<string, string>,
    limits: Limits,
    buffers: BufferClaim,
    socket: Exchange["socket"],
  ) {
    this.headers = headers;
    this.scope = delivery.scope;
    this.delivery = delivery;
    this.responseHeaders = responseHeaders;
    this.limits = limits;
    this.#buffers = buffers;
    this.socket = socket;
  }

  /** The body. This and the next two can be called again, and throw a `HostError` that is fit to show. */
  bytes(): Promise<Uint8Array> {
    this.#bytes ??= readBody(
      this.req,
      Number(this.headers["content-length"]),
      this.limits.bodyBytes,
      this.#buffers,
      this.arrived,
    );
    return this.#bytes;
  }

  /** The body, which must be UTF-8 and not compressed. */
  async text(): Promise<string> {
    return decodeText(await this.bytes(), this.headers);
  }

  /** The body as JSON, within `limits.jsonDepth` and `limits.jsonValues`, and with no key twice. */
  async json(): Promise<unknown> {
    // Long numbers pass, because a body has them in places that nobody reads, such as the bounds of a tool's schema.
    this.#json ??= parseExactJson(await this.text(), this.limits, ["key"]);
    return this.#json;
  }

  /** A JSON response. Set `responseHeaders` first. */
  reply(value: unknown, status = 200): Response {
    // A plain copy is quicker than a spread after another member.
    const headers = { ...this.responseHeaders };
    headers["content-type"] ??= "application/json";
    const body: string | undefined = JSON.stringify(value);
    const length = body?.length ?? 0;
    // A read can be repeated at no cost. Any other reply is the outcome of work that is done.
    const isRead = this.isRead || this.req?.method === "GET";
    if (status === 200 && length > LARGE_REPLY && isRead) this.#buffers.check(length);
    this.#buffers.add(length);
    this.#ownReply = new Response(body, { status, headers });
    return this.#ownReply;
  }

  /** A response of server-sent events. Frames are read as fast as the caller takes them. */
  stream(frames: AsyncIterable<string>): Response {
    return new Response(frameStream(frames), { headers: SSE_HEADERS });
  }

  /** @internal A queue for streaming the output of a run that does not wait for this caller. */
  feed<T>(): Feed<T> {
    return new Feed(this.delivery, this.limits.subscriberBytes, this.#buffers);
  }

  /** Tells Foundry whose fault the coming error response is, and the caller when to try again if that can help. */
  blame(cause: ErrorSource | { error: unknown }): void {
    const source = typeof cause === "string" ? cause : errorSource(cause.error);
    this.responseHeaders["x-platform-error-source"] = source;
    if (source === "platform" && typeof cause === "object") {
      this.responseHeaders["x-platform-error-detail"] = errorDetail(cause.error as Error);
      const status = refusalFor(cause.error)?.status;
      if (status === 429 || status === 503) this.responseHeaders["retry-after"] = "1";
    }
  }

  /** @internal The host's last step: adds `responseHeaders` and ties the delivery to the body. */
  seal(response: Response, keepAliveSeconds: number): Response {
    if (response === this.#ownReply) {
      this.delivery.complete();
      return response;
    }
    const headers = new Headers(response.headers);
    for (const [name, value] of Object.entries(this.responseHeaders)) headers.set(name, value);
    const isEventStream = mediaType(headers.get("content-type")) === "text/event-stream";
    const body = response.body && relay(response.body, this.delivery, isEventStream ? keepAliveSeconds : 0);
    if (!body) this.delivery.complete();
    return new Response(body, { status: response.status, statusText: response.statusText, headers });
  }
}
