import { envelopeOf, publicError } from "../../agent/errors.js";
import { snapshotOf } from "../../agent/execute.js";
import { type ServedAgent, type TurnEnd, type TurnRequest, takeTurn } from "../../agent/turn.js";
import { HostError } from "../../host/errors.js";
import type { Exchange } from "../../host/http/exchange.js";
import { mediaType } from "../../host/http/headers.js";
import { sseFrame } from "../../host/http/sse.js";
import type { Failure } from "../../host/protocol.js";
import { finishesWithin } from "../../host/time.js";
import { readSent } from "./agent-input.js";
import { SessionPauses } from "./agent-pauses.js";
import type { Invoke } from "./invoke.js";

type StartTurn = (listeners?: Pick<TurnRequest, "onText" | "onProgress">) => Promise<TurnEnd>;

/** Answers `POST /invocations` with one turn of an agent. The session is its conversation. */
export function invokeAgent(served: ServedAgent): Invoke {
  const { agent, host } = served;
  const pauses = new SessionPauses(served);
  return async (exchange, ids) => {
    const { scope } = exchange;
    const run = host.runs.begin("invocations", (reason) => scope.run(() => scope.abort(reason)));
    const startTurn: StartTurn = async (listeners) => {
      const end = await takeTurn(served, {
        turnId: ids.invocationId,
        conversationId: ids.sessionId,
        read: () => readSent(exchange, agent),
        pauses: pauses.slot(ids),
        history: async () => [],
        ...listeners,
      });
      run.end(end.outcome);
      return end;
    };
    if (!wantsEvents(exchange.headers.accept)) return reply(exchange, await startTurn());
    return stream(exchange, startTurn, host.config.keepAliveSeconds);
  };
}

function wantsEvents(accept = ""): boolean {
  return accept
    .split(",")
    .some((range) => mediaType(range) === "text/event-stream" && !/;\s*q=0(\.0*)?\s*$/.test(range));
}

function reply(exchange: Exchange, end: TurnEnd): Response {
  if (!("envelope" in end)) return exchange.reply(bodyOf(end));
  exchange.blame(end.status < 500 && !(end.cause instanceof HostError) ? "user" : { error: end.cause });
  return exchange.reply(end.envelope, end.status);
}

function bodyOf(end: Exclude<TurnEnd, { envelope: object }>): unknown {
  if (end.outcome === "completed") return snapshotOf(end);
  return { status: "input_required", question: end.question, text: end.text || undefined };
}

/** The headers wait for the first event or keep-alive, so that an early failure still has its HTTP status. */
async function stream(exchange: Exchange, startTurn: StartTurn, keepAliveSeconds: number): Promise<Response> {
  const feed = exchange.feed<string>();
  const push = (frame: string) => feed.push(frame, frame.length);
  let ended!: Promise<TurnEnd>;
  const first = new Promise<TurnEnd | undefined>((resolve) => {
    const sendAs = (event: string) => (text: string) => {
      push(sseFrame(text, event));
      resolve(undefined);
    };
    ended = startTurn({ onText: sendAs("delta"), onProgress: sendAs("progress") });
    ended.then(resolve);
  });
  const isInTime = keepAliveSeconds === 0 || (await finishesWithin(first, keepAliveSeconds * 1000));
  const early = isInTime ? await first : undefined;
  if (early && "envelope" in early) return reply(exchange, early);
  void ended.then((end) => {
    push(lastFrames(end));
    feed.end();
  });
  return exchange.stream(feed);
}

/** `azd` prints each data line, stops at `[DONE]`, and takes an `error` object for a failure. */
function lastFrames(end: TurnEnd): string {
  if ("envelope" in end) {
    const { errorCode: code, detail: message } = end.envelope;
    return sseFrame({ ...end.envelope, error: { code, message } }, "error");
  }
  const done = "data: [DONE]\n\n";
  if (end.outcome === "paused") return sseFrame(bodyOf(end), "input_required") + done;
  return end.streamed ? done : sseFrame(snapshotOf(end), "result") + done;
}

/** The host's own refusals, such as a full host, get the agent's envelope too. */
export function refuseWithEnvelope(failure: Failure, exchange: Exchange): Response {
  const error = publicError(failure);
  return exchange.reply(envelopeOf(error, exchange.scope.ids.correlationId ?? ""), failure.status);
}
