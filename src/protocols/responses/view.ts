// A turn as a Responses caller sees it. The response and its numbered events are functions of the log alone, so every
// process shows the same.
import { sseFrame } from "../../host/http/sse.js";
import type { Entry, Shapes, TurnEnd } from "../../runs/entries.js";
import type { Turn } from "../../runs/run.js";
import type { StoredResponse } from "./stores/host-fields.js";
import type { Thread } from "./stores/storage.js";
import { endEvents, type ResponseEvent } from "./wire/ending.js";
import { itemIds } from "./wire/ids.js";
import type { AgentReference, Item, ResponseObject, Usage } from "./wire/objects.js";
import { OutputWriter } from "./wire/output.js";
import { completeOutcome } from "./wire/response.js";

/**
 * A worker that is cut off has shown its own callers more events than it has stored. So that nobody's cursor is past
 * what follows, the numbers then go on from the next multiple of this.
 */
const STRIDE = 10_000_000;

/** What a turn's request holds of Responses. */
export interface ResponseData {
  /** The response as it starts. */
  response: ResponseObject;
  agentReference: AgentReference | undefined;
  /** The first response of the chain, unless that is this one. */
  first: string | undefined;
  isStreamed: boolean;
  /** For an answer that was refused as bad input: its question, which a chain can still answer from this response. */
  openQuestion?: string | undefined;
}

export interface ResponseLocal {
  thread: Thread;
  input: Item[];
  /** Once storage holds the start of the request's response: the address of the run that it names. */
  begunFor?: string;
  /** The response that `previous_response_id` names. */
  previous?: StoredResponse | undefined;
  /** The response that storage holds, once the turn has ended. */
  stored?: ResponseObject;
}

export interface ResponseShapes extends Shapes {
  request: { message?: unknown; data: ResponseData };
  local: ResponseLocal;
}

/** Events as text. Each closing event repeats the whole output, so it is made only when its caller is ready for it. */
export type Frames = string | (() => string);

/** How a response ends. */
export type Conclusion = Pick<ResponseObject, "status" | "error" | "incomplete_details"> & { output?: Item[] };

export interface ViewOptions {
  /** Set if the view makes events: the number of the last one that the caller has. */
  after?: number;
  userAgent?: string | undefined;
  /** The request was a copy of the one that led to the turn's question. */
  isCopy?: boolean;
  /** Gives the response that storage holds, if that is known to this process. */
  stored?: () => ResponseObject | undefined;
}

/** What an agent's view and a handler's have in common. They differ in what their output and their end mean. */
export abstract class ResponseView<T extends ResponseShapes> {
  /** What the turn keeps for the next one. */
  state: unknown;
  protected readonly turn: Turn<T>;
  protected readonly options: ViewOptions;
  protected output: OutputWriter;
  protected metadata: Record<string, string> = {};
  protected usage: Usage | undefined;
  #ending: Partial<ResponseObject> | undefined;
  #frames: Frames[] = [];
  #sequence = 0;
  #takeovers = 0;

  constructor(turn: Turn<T>, options: ViewOptions) {
    this.turn = turn;
    this.options = options;
    this.output = this.#newWriter();
  }

  get response(): ResponseObject {
    const { response } = this.turn.start.request.data;
    const metadata = { ...response.metadata, ...this.metadata };
    return completeOutcome(response, { output: this.output.items, metadata, usage: this.usage, ...this.#ending });
  }

  /** Takes the turn's next entries, and gives their events. */
  read(entries: Entry<T>[]): Frames[] {
    for (const entry of entries) {
      if (this.#ending) break;
      if (entry.type === "output") this.show(entry.value);
      else if (entry.type === "turn") this.#begin();
      else if (entry.type === "takeover") this.#withdraw();
      else if (entry.type === "question" || entry.type === "end") this.#end(entry);
    }
    return this.#frames.splice(0);
  }

  /** An event that is no part of the turn. It takes no number of its own, so a replay can go on from the last. */
  interruption([type, fields]: ResponseEvent): string {
    return sseFrame({ type, sequence_number: Math.max(this.#sequence - 1, 0), ...fields }, type);
  }

  protected abstract show(output: T["output"]): void;

  /** Adds the last items, and says how the response ends. */
  protected abstract conclude(end: TurnEnd<T>): Conclusion;

  /** Forgets the output so far. */
  protected reset(): void {
    [this.output, this.metadata, this.usage, this.state] = [this.#newWriter(), {}, undefined, undefined];
  }

  protected announce(type: string, fields: () => object): void {
    const { after = Number.POSITIVE_INFINITY } = this.options;
    const sequence_number = this.#sequence++;
    if (sequence_number <= after) return;
    const frame = () => sseFrame({ type, sequence_number, ...fields() }, type);
    const last = this.#frames.at(-1);
    if (type.endsWith(".done") || this.#ending) this.#frames.push(frame);
    else if (typeof last === "string") this.#frames[this.#frames.length - 1] = last + frame();
    else this.#frames.push(frame());
  }

  #begin(): void {
    const { response } = this.turn.start.request.data;
    this.announce("response.created", () => ({ response }));
    this.announce("response.in_progress", () => ({ response }));
  }

  /** A client replaces what it has collected with this snapshot. */
  #withdraw(): void {
    this.#takeovers++;
    this.#skipAhead();
    this.reset();
    this.announce("response.in_progress", () => ({ response: this.response }));
  }

  #end(end: TurnEnd<T>): void {
    if (end.type === "end" && end.isCutOff) this.#skipAhead();
    if (end.type === "end" && end.outcome === "canceled") {
      this.output.closeItem("incomplete");
      this.#ending = { status: "cancelled", output: [] };
    } else {
      const conclusion = this.conclude(end);
      this.#ending = {
        ...conclusion,
        ...(conclusion.status === "completed" && { completed_at: Math.floor(end.at / 1000) }),
      };
    }
    if (this.options.after === undefined) return;
    for (const [type, fields] of endEvents(this.options.stored?.() ?? this.response, this.options.userAgent)) {
      this.announce(type, () => fields);
    }
  }

  #skipAhead(): void {
    this.#sequence = (Math.floor(this.#sequence / STRIDE) + 1) * STRIDE;
  }

  #newWriter(): OutputWriter {
    const { response, agentReference } = this.turn.start.request.data;
    const newId = itemIds(response.id, this.#takeovers * STRIDE);
    return new OutputWriter(
      this.options.after === undefined ? undefined : (type, fields) => this.announce(type, () => fields),
      (item) => ({ response_id: response.id, agent_reference: agentReference, ...item, id: newId(item.type) }),
    );
  }
}
