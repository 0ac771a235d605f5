// A `respond` handler on the run engine. Each response is a run of one turn.
import { AgentError, envelopeOf, failureOf } from "../../../agent/errors.js";
import { currentScope } from "../../../host/context.js";
import { cloneJson } from "../../../host/json.js";
import type { HostServices } from "../../../host/protocol.js";
import type { Attempt, Ending } from "../../../runs/driver.js";
import type { PageStore } from "../../../runs/log.js";
import { Runs, type Submitted } from "../../../runs/runs.js";
import type { Prepared, Responder } from "../responder.js";
import { StoredResponses } from "../stored-responses.js";
import type { ResponseStorage } from "../stores/storage.js";
import { asRefusal, SERVER_ERROR } from "../wire/errors.js";
import { partTexts } from "../wire/objects.js";
import { responseContext } from "./context.js";
import { Draft } from "./draft.js";
import { handlerSpans } from "./tracing.js";
import type { Respond } from "./types.js";
import { HandlerView, type Shapes } from "./view.js";

export class HandlerResponder implements Responder<Shapes> {
  readonly runs: Runs<Shapes>;
  readonly stored: StoredResponses<Shapes>;
  readonly deletesRunning = false;
  readonly #host: HostServices;
  readonly #respond: Respond;

  constructor(
    host: HostServices,
    { respond, leaseSeconds = 120 }: { respond: Respond; leaseSeconds?: number | undefined },
    storage: ResponseStorage,
    pages: PageStore | undefined,
  ) {
    this.#host = host;
    this.#respond = respond;
    this.stored = new StoredResponses(storage, (turn, options) => new HandlerView(turn, options), leaseSeconds);
    const names = { agent: host.config.agentName ?? "", protocol: "responses" };
    this.runs = new Runs(host, {
      ...names,
      durable: false,
      leaseSeconds,
      pages,
      projection: this.stored,
      spans: handlerSpans,
      execute,
    });
  }

  async submit({ exchange, request, data, local, previous, terms, key }: Prepared<Shapes>): Promise<Submitted<Shapes>> {
    const { responseId, conversationId, previousResponseId, sent } = request;
    const { input: inputItems, thread } = local;
    const respond = (ended: Promise<unknown>) => {
      const inputText = inputItems.flatMap((item) => partTexts(item, ["input_text"])).join("\n");
      const place = {
        responseId,
        conversationId,
        firstResponseId: data.first ?? responseId,
        query: exchange.req.query(),
      };
      const context = responseContext(this.#host, { scope: currentScope(), place, past: { thread, previous }, ended });
      // The input may not have been stored yet, and handlers often add to it.
      return this.#respond(cloneJson({ ...sent, inputItems, inputText }), context);
    };
    try {
      return await this.runs.submit({
        id: responseId,
        request: { data },
        local: Object.assign(local, { respond }),
        key:
          key === undefined
            ? undefined
            : { value: key, names: [sent.input, sent.instructions, previousResponseId, conversationId] },
        terms,
      });
    } catch (error) {
      throw asRefusal(error) ?? error;
    }
  }
}

async function execute(attempt: Attempt<Shapes>): Promise<Ending<Shapes>> {
  const { scope, turn } = attempt;
  const draft = new Draft(attempt);
  let end!: () => void;
  try {
    await draft.write(await (turn.local as Shapes["local"]).respond(new Promise<void>((resolve) => (end = resolve))));
    const { outcome, ...result } = draft.ending;
    return { type: "end", outcome, result };
  } catch (error) {
    const failed = { type: "end", outcome: "failed", stops: "The response has failed." } as const;
    const unseen = error instanceof AgentError ? error.cause : (error ?? "undefined");
    // Throwing is how most handlers react to their signal.
    if (!attempt.isOpen) scope.log.debug({ err: error }, "The handler threw after its response had ended.");
    else if (unseen !== undefined) scope.log.error({ err: unseen }, "The handler failed.");
    if (!(error instanceof AgentError)) {
      if (attempt.isOpen) turn.cause = unseen;
      return { ...failed, result: { status: "failed", error: SERVER_ERROR } };
    }
    const finalMessage = JSON.stringify(envelopeOf(failureOf(error), turn.start.correlationId));
    return {
      ...failed,
      result: { status: "failed", error: { code: error.errorCode, message: error.detail }, finalMessage },
    };
  } finally {
    end();
  }
}
