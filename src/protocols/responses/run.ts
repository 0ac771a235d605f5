import type { Scope } from "../../host/context.js";
import { Interruption } from "../../host/errors.js";
import type { ActiveRun } from "../../host/lifecycle/workload.js";
import type { HostServices } from "../../host/protocol.js";
import { finishesWithin } from "../../host/time.js";
import type { Ending } from "./directives.js";
import { Draft } from "./draft.js";
import { EventLog } from "./events.js";
import type { Reply } from "./handler.js";
import type { Lease } from "./lease.js";
import { saveEnd } from "./saving.js";
import type { HostFields } from "./stores/host-fields.js";
import type { ResponseStorage } from "./stores/storage.js";
import type { Explanation, ResponseStyle } from "./style.js";
import { endEvents } from "./wire/ending.js";
import { SERVER_ERROR, STORAGE_ERROR } from "./wire/errors.js";
import { type Item, type ResponseObject, unixSeconds } from "./wire/objects.js";
import { OutputWriter } from "./wire/output.js";

/** How long an interrupted handler counts as running, so that shutdown waits for its `finally` blocks. */
const WIND_DOWN_MILLISECONDS = 1000;

/** All that one run needs. */
export interface Plan {
  /** The response as it starts. */
  response: ResponseObject;
  hostFields: HostFields & { run: string };
  scope: Scope;
  style: ResponseStyle;
  /** Unless the response is not to be stored. */
  storage: { storage: ResponseStorage; lease: Lease } | undefined;
  replayable: boolean;
  userAgent: string | undefined;
  stamp(item: Item): Item;
  /** Stores the start. */
  open(): Promise<void>;
  respond(ended: Promise<unknown>): Reply | Promise<Reply>;
}

export interface Result {
  response: ResponseObject;
  /** Set if the handler threw before any output, or storage failed. */
  fault?: { of: "handler" | "storage"; error: unknown } | undefined;
}

/** One response from its start to its end. Whatever comes first, the handler's end or an interruption, decides. */
export class ResponseRun {
  readonly events: EventLog;
  /** Resolves once the start is stored and announced. If it rejects, the run is over and nothing was announced. */
  readonly started: Promise<void>;
  /** Resolves once the end is stored and announced, or the start has failed. */
  readonly ended: Promise<Result>;
  readonly #plan: Plan;
  readonly #draft: Draft;
  #decide!: (ending: Ending) => void;
  #isDecided = false;
  #fault: Result["fault"];
  #handling: Promise<void> | undefined;

  constructor(host: HostServices, plan: Plan) {
    const run = host.runs.begin("responses", (reason) => this.interrupt(reason));
    const decided = new Promise<Ending>((resolve) => {
      this.#decide = resolve;
    });
    this.#plan = plan;
    this.events = new EventLog(plan.replayable);
    this.#draft = new Draft(new OutputWriter(this.events, plan.stamp));
    this.started = plan.scope.run(() => this.#start());
    this.ended = plan.scope.run(() => this.#complete(decided, run, host.limits.writeRetrySeconds));
  }

  /** The response so far. Its status changes only with `ended`. */
  get snapshot(): ResponseObject {
    const { response } = this.#plan;
    const { output, metadata, usage } = this.#draft;
    return { ...response, output: output.items, metadata: { ...response.metadata, ...metadata }, usage };
  }

  /** True from the moment that the outcome is known, which is before it is stored. */
  get isEnding(): boolean {
    return this.#isDecided;
  }

  interrupt(reason: Interruption): void {
    if (this.#isDecided) return;
    const { scope, style, response } = this.#plan;
    const isCancel = reason.code === "canceled" || reason.code === "caller_left";
    this.#end(
      isCancel ? { status: "cancelled", outcome: "canceled" } : failure(style.explain(reason.message, response)),
    );
    scope.run(() => scope.abort(reason));
  }

  async #start(): Promise<void> {
    const { response, open, storage } = this.#plan;
    await open();
    storage?.lease.keep(() => this.interrupt(new Interruption("abandoned", "Another process has ended the response.")));
    this.events.emit("response.created", { response });
    this.events.emit("response.in_progress", { response });
    if (!this.#isDecided) this.#handling = this.#handle();
  }

  async #handle(): Promise<void> {
    const { scope, respond } = this.#plan;
    try {
      await this.#draft.write(await respond(this.ended));
      this.#end(this.#draft.ending);
    } catch (error) {
      // Throwing is how most handlers react to their signal.
      if (this.#isDecided) return scope.log.debug({ err: error }, "The handler threw after its response had ended.");
      scope.log.error({ err: error }, "The handler failed.");
      if (this.#draft.output.items.length === 0) this.#fault = { of: "handler", error };
      this.#end(failure({ error: SERVER_ERROR }));
      scope.abort(new Interruption("abandoned", "The response has failed."));
    }
  }

  #end(ending: Ending): void {
    this.#isDecided = true;
    this.#draft.stop();
    this.#decide(ending);
  }

  async #complete(decided: Promise<Ending>, run: ActiveRun, retrySeconds: number): Promise<Result> {
    try {
      await this.started;
    } catch (error) {
      run.end("failed");
      return { response: storageFailure(this.#plan.response), fault: { of: "storage", error } };
    }
    const { outcome, finalMessage, ...ending } = await decided;
    this.#draft.output.closeItem(ending.status === "completed" ? "completed" : "incomplete");
    if (finalMessage) this.#draft.output.addMessage(finalMessage);
    const intended: ResponseObject = { ...this.snapshot, ...ending };
    if (ending.status === "completed") intended.completed_at = unixSeconds();
    if (ending.status === "cancelled") intended.output = [];
    const { storage } = this.#plan;
    const response = (await storage?.lease.end(() => this.#save(storage.storage, intended, retrySeconds))) ?? intended;
    for (const event of endEvents(response, this.#plan.userAgent)) this.events.emit(...event);
    this.events.close();
    const counted = this.#fault ? "failed" : outcome;
    void finishesWithin(this.#handling, WIND_DOWN_MILLISECONDS).then(() => run.end(counted));
    return { response, fault: this.#fault };
  }

  /** Gives what to announce. If the end cannot be stored, a failure without output may still fit. */
  async #save(storage: ResponseStorage, response: ResponseObject, retrySeconds: number): Promise<ResponseObject> {
    const { hostFields, scope } = this.#plan;
    try {
      return await saveEnd(
        storage,
        { response, hostFields: { ...hostFields, state: this.#draft.state } },
        retrySeconds,
      );
    } catch (error) {
      scope.log.error({ err: error }, "The end of the response could not be stored.");
      const failed = storageFailure(this.#plan.response);
      const stored = await saveEnd(storage, { response: failed, hostFields }, 0).catch(() => failed);
      if (stored.error?.code === STORAGE_ERROR.code) this.#fault = { of: "storage", error };
      return stored;
    }
  }
}

function failure(explanation: Explanation): Ending {
  return { status: "failed", outcome: "failed", ...explanation };
}

function storageFailure(start: ResponseObject): ResponseObject {
  return { ...start, status: "failed", error: STORAGE_ERROR };
}
