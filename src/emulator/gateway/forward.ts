import { type IncomingMessage, request } from "node:http";
import { correlationIdIn } from "../../host/http/headers.js";
import { finishesWithin } from "../../host/time.js";
import type { ProtocolName } from "../../inspector/view.js";
import { BODY_BYTES } from "../guesses.js";
import { Refusal } from "../refusal.js";
import type { Sandbox } from "../sandbox/sandbox.js";
import { type Session, type SessionRequest, sessionNotReady } from "../sessions/session.js";
import { requireActive } from "./access.js";
import type { Call } from "./call.js";
import { shownHeaders } from "./header-text.js";
import { headersForCaller, headersForContainer } from "./headers.js";
import type { Reply } from "./reply.js";

/** How long after a broken connection the death of its process may still be reported. */
const EXIT_MILLISECONDS = 500;

export interface ContainerRequest {
  protocol: ProtocolName;
  /** With its query. */
  path: string;
  body?: Buffer | string | undefined;
  /** Over those that the gateway forwards and makes. */
  headers?: Record<string, string>;
  /** Ends the request, for work that outlives its call. Default: the end of the call. */
  ended?: AbortSignal;
}

/** Opens the call's session and waits for its sandbox, which stays up until `ended` aborts. */
export async function enterSession(
  call: Call,
  wanted: SessionRequest,
  ended: AbortSignal = call.ended,
): Promise<[Session, Sandbox]> {
  const { settings, sessions } = call.platform;
  requireActive(settings, wanted.version);
  ended.throwIfAborted();
  const session = sessions.open(wanted);
  call.record.sessionId = session.id;
  call.platform.journal.changed();
  ended.addEventListener("abort", session.hold());
  const isWarm = session.view.status === "running";
  return [session, await (isWarm ? session.sandbox() : call.span("Start the sandbox", () => session.sandbox()))];
}

/** Passes the call to its session's container. The reply's body streams, and a caller that leaves ends the request. */
export async function forward(call: Call, wanted: SessionRequest, sent: ContainerRequest): Promise<Reply> {
  const { ended = call.ended } = sent;
  const [, sandbox] = await enterSession(call, wanted, ended);
  const headers = { ...headersForContainer(call, sent.protocol), ...sent.headers };
  call.record.forwarded = shownHeaders(headers);
  // A caller's own correlation id does not arrive on every route.
  call.record.correlationId = correlationIdIn(headers) ?? call.record.traceId;
  try {
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      const target = { host: "127.0.0.1", port: sandbox.port, path: sent.path, method: call.req.method };
      request({ ...target, headers, agent: false, signal: ended }, resolve)
        .on("error", reject)
        // With a text, Node would write the headers as UTF-8 too.
        .end(typeof sent.body === "string" ? Buffer.from(sent.body) : sent.body);
    });
    return { status: response.statusCode as number, headers: headersForCaller(response.headers), body: response };
  } catch (error) {
    const hasExited = !ended.aborted && (await finishesWithin(sandbox.exited, EXIT_MILLISECONDS));
    const { code } = error as NodeJS.ErrnoException;
    throw sessionNotReady(hasExited ? (await sandbox.exited).reason : `The program gave no answer (${code}).`);
  }
}

/** The whole body of a container's reply, for the routes on which the gateway reads it. */
export async function replyText({ body }: Reply): Promise<string> {
  const chunks: Buffer[] = [];
  let length = 0;
  try {
    for await (const chunk of body) {
      chunks.push(chunk);
      length += chunk.length;
      if (length > BODY_BYTES) break;
    }
  } catch {
    throw sessionNotReady("The program broke off its reply.");
  }
  if (length > BODY_BYTES) throw new Refusal("body_too_large", `The agent's reply is over ${BODY_BYTES} bytes.`);
  return new TextDecoder().decode(Buffer.concat(chunks));
}
