// The stored response of a turn. It points to its run's log, and whoever finds it behind that log brings it up to date.
import { StorageError } from "../../foundry/storage-error.js";
import { currentScope } from "../../host/context.js";
import type { Projection } from "../../runs/driver.js";
import type { Engine } from "../../runs/engine.js";
import { type End, endOf, endsTurn, type TurnEnd } from "../../runs/entries.js";
import { failureOf, RunError } from "../../runs/errors.js";
import { ifGone } from "../../runs/finder.js";
import { within } from "../../runs/retrying.js";
import { Run, type Turn } from "../../runs/run.js";
import { turnStart } from "../../runs/runs.js";
import { type HostFields, type StoredResponse, splitHostFields, withHostFields } from "./stores/host-fields.js";
import type { ResponseStorage } from "./stores/storage.js";
import type { ResponseShapes, ResponseView, ViewOptions } from "./view.js";
import { Refusal } from "./wire/errors.js";
import { itemIds } from "./wire/ids.js";
import { storedInput } from "./wire/input.js";
import { type Item, isRunning, type ResponseObject, textOf } from "./wire/objects.js";

const TOO_LARGE = "This output is too large for its stored record. The agent's own host gives the whole of it.";

export type NewView<T extends ResponseShapes> = (turn: Turn<T>, options: ViewOptions) => ResponseView<T>;

/** A response as its caller may see it. */
export interface Found<T extends ResponseShapes> extends StoredResponse {
  /** Its turn, if the log was read: for a response that is running, has asked a question, or is stored as an outline. */
  turn?: Turn<T> | undefined;
  /** Storage was behind, so what was read from it at the same time may be too. */
  wasRepaired?: boolean;
}

export class StoredResponses<T extends ResponseShapes> implements Projection<T> {
  readonly storage: ResponseStorage;
  readonly newView: NewView<T>;
  readonly #leaseSeconds: number;

  constructor(storage: ResponseStorage, newView: NewView<T>, leaseSeconds: number) {
    this.storage = storage;
    this.newView = newView;
    this.#leaseSeconds = leaseSeconds;
  }

  /** The turn with this end, or as far as it has come. */
  view(turn: Turn<T>, end: TurnEnd<T> | undefined = turn.end, options: ViewOptions = {}): ResponseView<T> {
    const view = this.newView(turn, options);
    view.read(turn.entries.filter((entry) => !endsTurn(entry)));
    if (end) view.read([end]);
    return view;
  }

  contestNameOf({ start, run }: Turn<T>): string {
    return contestName(start.id, run.runId);
  }

  async begin(turn: Turn<T>, end?: End<T>): Promise<void> {
    const local = turn.local as T["local"];
    // Each reader judges the lease by its own clock.
    turn.mayHaveLapsed = true;
    // An answer that has lost a race is refused in the response that it has begun.
    if (local.begunFor) {
      if (end) await this.publish(turn, end);
      return;
    }
    const record = end ? this.#ended(turn, end) : this.#started(turn);
    if (!(await this.#add(record, local))) {
      const message = `The response id '${turn.start.id}' is already in use.`;
      throw new Refusal({ code: "conflict", message, param: "response_id" }, 409);
    }
    local.begunFor = turn.run.address;
    if (end) local.stored = record.response;
  }

  /** Removes a start that got no turn of its own. One that stays is failed when its lease lapses. */
  async discard(engine: Engine<T>, id: string, { begunFor }: T["local"]): Promise<void> {
    if (!begunFor) return;
    try {
      // A write that has failed may have been applied, and a retry then joins that turn.
      const run = await engine.find(begunFor).catch(ifGone);
      if (!run?.turns.some(({ start }) => start.id === id)) await this.storage.delete(id);
    } catch (error) {
      currentScope().log.warn({ err: error }, "A response that got no turn could not be removed.");
    }
  }

  async publish(turn: Turn<T>, end: TurnEnd<T>): Promise<End<T> | undefined> {
    // A stored response cannot change, so the cancel of its question is read from the log.
    if (turn.end && turn.end !== end) return undefined;
    const { run, local } = turn;
    // Only a turn that may have been taken for lost pays for a read.
    const mayBeLate = !local || Date.now() - turn.start.at > (this.#leaseSeconds * 1000) / 2;
    if (mayBeLate && (await this.#hasLostItsId(turn))) return overruling(undefined);
    const { response, hostFields } = this.#ended(turn, end);
    const stored = await this.#finish({ response, hostFields }).catch((error) => {
      const isRefused = error instanceof StorageError && (error.code === "too_large" || error.code === "invalid");
      if (!isRefused || !hostFields.log) throw error;
      return this.#finish({
        response: outlineOf(response),
        hostFields: { ...hostFields, state: undefined, isOutline: true },
      });
    });
    const isOwn =
      stored?.hostFields.run === run.runId &&
      stored.response.status === response.status &&
      stored.response.error?.code === response.error?.code;
    if (local) local.stored = isOwn ? response : stored?.response;
    return isOwn ? undefined : overruling(stored?.response);
  }

  async check(turn: Turn<T>): Promise<End<T> | undefined> {
    const stored = await this.#get(turn.start.id);
    if (!stored || isOfAnotherRun(stored, turn)) return overruling(undefined);
    return isRunning(stored.response) ? undefined : overruling(stored.response);
  }

  /** Storage is asked first, also about a run of this process: only it knows whose response this is. */
  async find(engine: Engine<T>, id: string): Promise<Found<T> | undefined> {
    await engine.starts?.storeAll();
    const stored = await this.#get(id);
    if (!stored) return undefined;
    const { response, hostFields } = stored;
    const { log, run: runId, question, isOutline } = hostFields;
    if (!isRunning(response) && !question && !isOutline) return stored;
    let gone: RunError | undefined;
    const run = await (log === undefined ? undefined : engine.find(log, runId))?.catch((error) => {
      if (!(error instanceof RunError)) throw error;
      gone = error;
      return undefined;
    });
    const turn = turnIn(run, stored);
    if (!turn) return isRunning(response) ? this.#failIfLost(engine, stored, gone) : stored;
    if (!isRunning(response) && !isOutline) return { ...stored, turn };

    const { end } = turn;
    const isBehind = end && isRunning(response) && turn.run.worker?.turn !== turn;
    const onFailure = (error: unknown) => engine.contests.throwIfContested(turn, error);
    if (isBehind && (await this.publish(turn, end).catch(onFailure))) return this.#get(id);
    const { response: current, state } = this.view(turn);
    const fields = { ...hostFields, state, question: end?.type === "question" ? end.id : undefined };
    return { response: current, hostFields: fields, turn, wasRepaired: isBehind ?? false };
  }

  /** An id is seldom chosen again, so a read that fails or is slow does not hold up the turn's end. */
  async #hasLostItsId(turn: Turn<T>): Promise<boolean> {
    const stored = await within(this.#get(turn.start.id), 1000).catch(() => undefined);
    return stored !== undefined && isOfAnotherRun(stored, turn);
  }

  #started(turn: Turn<T>): StoredResponse {
    // Responses storage shows no clock, so the first lease is on this machine's.
    const hostFields = { ...fieldsOf(turn), log: turn.run.address, lapsesAt: Date.now() + this.#leaseSeconds * 1000 };
    return { response: turn.start.request.data.response, hostFields };
  }

  #ended(turn: Turn<T>, end: TurnEnd<T>): StoredResponse {
    const { response, state } = this.view(turn, end);
    const log = turn.run.pages > 0 ? turn.run.address : undefined;
    const question = end.type === "question" ? end.id : turn.start.request.data.openQuestion;
    return { response, hostFields: { ...fieldsOf(turn), log, question, state } };
  }

  /** A write can fail or conflict after it has worked, if its reply was lost. So what is stored decides. */
  async #add({ response, hostFields }: StoredResponse, { thread, input }: T["local"]): Promise<boolean> {
    const isStored = async () => {
      const stored = (await this.#get(response.id).catch(() => undefined))?.hostFields;
      return stored?.run === hostFields.run && stored?.lapsesAt === hostFields.lapsesAt;
    };
    try {
      const items = storedInput(input, response.id, itemIds(response.id));
      return (await thread.add(withHostFields({ response, hostFields }), items)) || (await isStored());
    } catch (error) {
      if (await isStored()) return true;
      throw error;
    }
  }

  /** Fails a running response that has no log, once its own lease has lapsed. One without a lease, such as Python's, stays. */
  async #failIfLost(
    engine: Engine<T>,
    stored: StoredResponse,
    gone: RunError | undefined,
  ): Promise<Found<T> | undefined> {
    const { response, hostFields } = stored;
    const { lapsesAt, until, log, ...kept } = hostFields;
    const renewed = until && Math.max(until, (await this.storage.renewedUntil?.(response.id)) ?? 0);
    if (!gone && (lapsesAt ?? renewed ?? Number.POSITIVE_INFINITY) > Date.now()) return stored;
    if (log && !gone) {
      await engine.contests.add(log, contestName(response.id, kept.run));
      if (turnIn(await engine.find(log, kept.run).catch(ifGone), stored)) return this.find(engine, response.id);
    }
    const run = new Run<T>("", engine.newStart(false));
    const data = { response, agentReference: undefined, first: undefined, isStreamed: false };
    run.apply({
      ...turnStart<T>({ id: response.id, request: { data } }),
      correlationId: response.metadata.correlationId,
    });
    const failed = this.view(run.lastTurn, endOf("failed", failureOf(gone ?? new RunError("WORKER_LOST")))).response;
    currentScope().log.warn("The response's lease has lapsed, so it was failed.");
    const now = await this.#finish({ response: failed, hostFields: kept });
    return now && { ...now, wasRepaired: true };
  }

  /** Stores a response's end, and gives the end that storage holds, which is the first one. */
  async #finish(end: StoredResponse): Promise<StoredResponse | undefined> {
    if (await this.storage.finish(withHostFields(end))) return end;
    const stored = await this.#get(end.response.id);
    if (stored && isRunning(stored.response)) throw new StorageError("invalid", "The store refused the response.");
    return stored;
  }

  async #get(id: string): Promise<StoredResponse | undefined> {
    const stored = await this.storage.get(id);
    return stored && splitHostFields(stored);
  }
}

function fieldsOf<T extends ResponseShapes>({ run, index, start }: Turn<T>): HostFields {
  return { run: run.runId, turn: index || undefined, first: start.request.data.first };
}

/** A caller can choose the id of a deleted response again, for another run. */
function contestName(responseId: string, runId: string | undefined): string {
  return `${responseId} ${runId}`;
}

/**
 * Whether the turn's response has been deleted, and its id chosen again. The run alone does not tell: a request that has
 * lost a race goes on in another run than its record names.
 */
function isOfAnotherRun<T extends ResponseShapes>({ response, hostFields }: StoredResponse, turn: Turn<T>): boolean {
  const namesAnother = hostFields.run !== undefined && hostFields.run !== turn.run.runId;
  return namesAnother && response.created_at !== turn.start.request.data.response.created_at;
}

function turnIn<T extends ResponseShapes>(run: Run<T> | undefined, stored: StoredResponse): Turn<T> | undefined {
  const turn = run?.turns[stored.hostFields.turn ?? 0];
  return turn?.start.id === stored.response.id ? turn : undefined;
}

/** The end of a turn whose response somebody else has ended or deleted. */
function overruling(stored: ResponseObject | undefined): End<never> {
  if (stored?.status === "cancelled") return { ...endOf("canceled"), isCutOff: true };
  const message = stored
    ? (stored.error?.message ?? "Another process has ended the response.")
    : "The response was deleted while it ran.";
  return { ...endOf("failed", failureOf(new RunError("WORKER_LOST", message))), isCutOff: true, lacksRecord: !stored };
}

/** Whether an item stands in for an output that is in the log only. */
export function isOutlineNote(item: Item | undefined): boolean {
  return item?.role === "assistant" && textOf(item) === TOO_LARGE;
}

function outlineOf(response: ResponseObject): ResponseObject {
  const content = [{ type: "output_text", text: TOO_LARGE, annotations: [], logprobs: [] }];
  const id = itemIds(response.id)("message");
  const message: Item = {
    type: "message",
    role: "assistant",
    status: "completed",
    content,
    id,
    response_id: response.id,
  };
  return { ...response, output: [message] };
}
