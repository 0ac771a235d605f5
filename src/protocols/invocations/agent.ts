// An agent's runs on Invocations. The session is the conversation.
import { AgentRuns, isRefusal, NO_MESSAGE } from "../../agent/agent-runs.js";
import type { Agent } from "../../agent/define.js";
import { envelopeOf, failureOf, invalidInput } from "../../agent/errors.js";
import { checkFiles } from "../../agent/input/files.js";
import { storedMessage } from "../../agent/message.js";
import type { AgentOptions } from "../../agent/options.js";
import { ofType } from "../../agent/output.js";
import { outputsUpTo } from "../../agent/shapes.js";
import { NO_PAST } from "../../agent/turn-context.js";
import { StorageError } from "../../foundry/storage-error.js";
import { currentScope } from "../../host/context.js";
import type { Exchange } from "../../host/http/exchange.js";
import { mediaType, retryKeyIn, SESSION_ID_HEADER } from "../../host/http/headers.js";
import { INVOCATION_ID_HEADER, type InvocationIds } from "../../host/http/invocation-ids.js";
import type { HostServices, Failure as Refusal } from "../../host/protocol.js";
import { finishesWithin } from "../../host/time.js";
import { canStore } from "../../runs/conversations.js";
import type { Failure } from "../../runs/entries.js";
import { RunError } from "../../runs/errors.js";
import type { Turn } from "../../runs/run.js";
import type { Submission, Submitted } from "../../runs/runs.js";
import { readSent } from "./agent-input.js";
import { errorFrame, failureIn, frameOf, isShown, pauseOf, resultOf, type Shapes, statusOf } from "./agent-view.js";
import { SessionMark } from "./session-mark.js";

export class AgentInvocations {
  readonly runs: AgentRuns<Shapes>;
  readonly #agent: Agent;
  readonly #host: HostServices;
  readonly #mark: SessionMark;

  constructor(host: HostServices, { agent, audit, leaseSeconds }: AgentOptions) {
    this.#agent = agent;
    this.#host = host;
    this.#mark = new SessionMark(host.config);
    this.runs = new AgentRuns<Shapes>({
      host,
      agent,
      audit,
      leaseSeconds,
      protocol: "invocations",
      findsTurns: true,
      pastOf: () => NO_PAST,
      releasedRequest: (message, conversationId) => ({ message, conversationId, data: undefined }),
      beforeEnd: (attempt, ending) => {
        // The body has no place for a file, so its caller comes back with GET.
        if (ofType(attempt.turn.outputs, "file").length > 0) attempt.requireLog();
        return ending.type === "question" ? this.#mark.leave(attempt.turn.run.conversation) : undefined;
      },
    });
  }

  /** `POST /invocations`. */
  async create(exchange: Exchange, ids: InvocationIds): Promise<Response> {
    const { turn, as, isBackground } = await this.#submit(exchange, ids);
    if (as === "new") exchange.delivery.onClose(() => this.runs.callerLeft(turn));
    else if (turn.start.id) {
      exchange.responseHeaders[INVOCATION_ID_HEADER] = turn.start.id;
      exchange.responseHeaders[SESSION_ID_HEADER] = turn.start.sessionId ?? ids.sessionId;
    }
    if (isBackground && as !== "copy") return exchange.reply({ id: turn.start.id, status: "in_progress" }, 202);
    const isStreamed = wantsEvents(exchange);
    if (isStreamed) await this.#firstEvent(exchange, turn);
    else await this.runs.ending(turn, exchange.delivery);
    const failsEarly = turn.end?.type === "end" && failureIn(turn.end) && !turn.outputs.some(isShown);
    return isStreamed && !failsEarly ? this.#stream(exchange, turn, as === "copy") : reply(exchange, turn, as);
  }

  /** `GET /invocations/{id}`, or its cancel. It gives nothing for a call that left no log. */
  async followUp(
    exchange: Exchange,
    { invocationId }: InvocationIds,
    action: "get" | "cancel",
  ): Promise<Response | undefined> {
    try {
      const turn = canStore(this.#host.config) ? await this.runs.findTurn(invocationId) : undefined;
      if (!turn) return undefined;
      if (action === "cancel") await this.runs.engine.cancel(turn.run);
      return wantsEvents(exchange) ? this.#stream(exchange, turn.run.lastTurn, false) : exchange.reply(statusOf(turn));
    } catch (error) {
      if (!(error instanceof RunError)) throw error;
      return replyWithFailure(exchange, failureOf(error), exchange.scope.ids.correlationId, error);
    }
  }

  async #submit(exchange: Exchange, ids: InvocationIds): Promise<Submitted<Shapes> & { isBackground?: boolean }> {
    const { invocationId: id, sessionId, sessionSource } = ids;
    const { headers } = exchange;
    // A durable run may have been resumed in another sandbox, and have asked its question there.
    const hasNeverPaused = this.#agent.durable ? sessionSource === "new" : this.#mark.hasNeverPaused(ids);
    const answers = headers["x-client-question-id"]?.trim() || undefined;
    const request = { message: NO_MESSAGE, conversationId: sessionId, takesAgain: !answers, data: undefined };
    try {
      const isBackground = readSwitch(headers["x-client-background"]);
      const sent = await readSent(exchange, this.#agent);
      checkFiles(this.#agent, sent.files);
      request.message = storedMessage(sent);
      const key = retryKeyIn(headers);
      // The gateway can give a retry another sandbox, and so another session.
      const namedSession = sessionSource === "caller" && sessionId !== this.#host.config.sessionId ? sessionId : null;
      const submission: Submission<Shapes> = {
        id,
        request,
        local: undefined,
        key: key === undefined ? undefined : { value: key, names: [namedSession, answers] },
        answers,
        conversation: sessionId,
        // A caller that names its session is always looked up, in case the sandbox has lost its files.
        isNewConversation: (hasNeverPaused && sessionSource !== "caller") || !canStore(this.#host.config),
        terms: { log: isBackground ? "at once" : "when needed", isBackground },
      };
      const maySkipLookup = hasNeverPaused && !submission.isNewConversation;
      const { turn, as } = await (maySkipLookup ? this.#submitAnyway(submission) : this.runs.submit(submission));
      return { turn, as, isBackground };
    } catch (error) {
      if (!isRefusal(error)) throw error;
      return {
        turn: await this.runs.refuse({ id, request, local: undefined, terms: { log: "never" } }, error),
        as: "new",
      };
    }
  }

  async #submitAnyway(submission: Submission<Shapes>): Promise<Submitted<Shapes>> {
    try {
      return await this.runs.submit(submission);
    } catch (error) {
      if (!(error instanceof StorageError)) throw error;
      currentScope().log.warn({ err: error }, "Storage failed. This session has never paused, so the call goes on.");
      return this.runs.submit({ ...submission, isNewConversation: true });
    }
  }

  /** The headers wait for the first event or keep-alive, so that an early failure still has its HTTP status. */
  async #firstEvent({ delivery }: Exchange, turn: Turn<Shapes>): Promise<void> {
    const waiting = (async () => {
      for await (const batch of this.runs.follow(turn.run, turn.from, delivery)) {
        if (batch.some((entry) => entry.type === "output" && isShown(entry.value))) return;
      }
    })();
    const { keepAliveSeconds } = this.#host.config;
    await (keepAliveSeconds > 0 ? finishesWithin(waiting, keepAliveSeconds * 1000) : waiting);
  }

  #stream(exchange: Exchange, turn: Turn<Shapes>, isCopy: boolean): Response {
    const batches = this.runs.follow(turn.run, turn.from, exchange.delivery);
    // A question that was canceled must not look open.
    const cancel = turn === turn.run.lastTurn && turn.end?.type === "question" ? turn.run.end : undefined;
    async function* frames(): AsyncGenerator<string> {
      try {
        for await (const batch of batches) {
          yield batch.map((entry) => frameOf(turn, entry === turn.end ? (cancel ?? entry) : entry, isCopy)).join("");
        }
      } catch (error) {
        exchange.scope.log.warn({ err: error }, "The run could not be followed to its end.");
        yield errorFrame(failureOf(error), turn.start.correlationId);
      }
    }
    return exchange.stream(exchange.feed<string>().fill(frames(), (text) => text.length));
  }
}

function readSwitch(value: string | undefined): boolean {
  if (!value) return false;
  if (/^\s*(true|false)?\s*$/i.test(value)) return /true/i.test(value);
  throw invalidInput("The header x-client-background must be true or false.");
}

function wantsEvents({ headers: { accept } }: Exchange): boolean {
  if (!accept) return false;
  return accept
    .split(",")
    .some((range) => mediaType(range) === "text/event-stream" && !/;\s*q=0(\.0*)?\s*$/.test(range));
}

function reply(exchange: Exchange, turn: Turn<Shapes>, as: Submitted<Shapes>["as"]): Response {
  const { end } = turn;
  // Proxies use this status for a caller that has left.
  if (!end) return new Response(null, { status: 499 });
  const failure = end.type === "end" && failureIn(end);
  if (failure) return replyWithFailure(exchange, failure, turn.start.correlationId, turn.cause);
  const { length } = ofType(outputsUpTo(turn), "file");
  if (length > 0) exchange.responseHeaders["x-agent-file-count"] = String(length);
  return exchange.reply(end.type === "question" ? pauseOf(turn, end, as === "copy") : resultOf(turn, end));
}

function replyWithFailure(
  exchange: Exchange,
  failure: Failure,
  correlationId: string | undefined,
  cause: unknown,
): Response {
  exchange.blame(failure.source === "platform" && cause ? { error: cause } : failure.source);
  if (failure.source === "platform" && failure.status === 503) exchange.responseHeaders["retry-after"] = "1";
  return exchange.reply(envelopeOf(failure, correlationId), failure.status);
}

/** The host's own refusals, such as a full host, get the agent's envelope too. */
export function refuseWithEnvelope(refusal: Refusal, exchange: Exchange): Response {
  return exchange.reply(envelopeOf(failureOf(refusal), exchange.scope.ids.correlationId), refusal.status);
}
