import { isJsonObject } from "../../../host/json.js";
import { randomHex } from "../../../host/random.js";
import { pacer } from "../../../host/time.js";
import type { Attempt } from "../../../runs/driver.js";
import { isItemType } from "../wire/ids.js";
import type { Item } from "../wire/objects.js";
import { TEXT_KINDS } from "../wire/output.js";
import { checkDirective, type Ending, endingOf, isDirective } from "./directives.js";
import type { Directive, Reply } from "./types.js";
import type { Change, Shapes } from "./view.js";

type TextKind = keyof typeof TEXT_KINDS;

/** Checks what a handler gives, and turns it into changes of its response. */
export class Draft {
  /** How the response ends if the handler returns now. */
  ending: Ending = { status: "completed", outcome: "completed" };
  readonly #attempt: Attempt<Shapes>;
  readonly #pace = pacer();

  constructor(attempt: Attempt<Shapes>) {
    this.#attempt = attempt;
  }

  /** Takes all that a handler yields or returns. Output that the protocol cannot carry throws a `TypeError`. */
  async write(reply: Reply): Promise<void> {
    if (reply === undefined || reply === null) throw new TypeError("respond returned nothing.");
    await this.#read(isSequence(reply) ? reply : [reply], (value) => this.#take(value));
    this.#change({ type: "close", status: this.ending.status === "completed" ? "completed" : "incomplete" });
  }

  /** Once the turn has ended nothing changes, and the handler's generator is closed at its next `yield`. */
  get #stopped(): boolean {
    return !this.#attempt.isOpen;
  }

  #change(change: Change): void {
    const size = Buffer.byteLength(typeof change === "string" ? change : JSON.stringify(change));
    if (size > 0) this.#attempt.emit(change, typeof change === "string" || change.type !== "close" ? size : 0);
  }

  async #read(values: Sequence, take: (value: unknown) => Promise<void> | void): Promise<void> {
    for await (const value of withResult(values)) {
      await this.#pace();
      if (this.#stopped) return;
      // The chunks of a model's stream often have no text.
      if (value !== undefined && value !== null) await take(value);
      if (this.#stopped) return;
    }
  }

  #take(value: unknown): Promise<void> | void {
    if (typeof value === "string") return this.#change(value);
    const type = isJsonObject(value) ? value.type : undefined;
    if (typeof type !== "string") throw new TypeError("respond must give strings, or objects that have a type.");
    if (isDirective(type)) return this.#directive(checkDirective(value as Directive));
    if (!isItemType(type)) throw new TypeError(`respond gave an object of type "${type}", which is not an item.`);
    return this.#item(value as Item);
  }

  #directive(directive: Directive): void {
    const { type } = directive;
    if (type === "usage" || type === "metadata" || type === "state") this.#change(copy(directive));
    else this.ending = endingOf(directive);
  }

  async #item(item: Item): Promise<void> {
    const { type, content, summary } = item;
    if (type === "message") {
      this.#change({ type: "open", item: copy({ ...item, role: "assistant", content: [] }) });
      await this.#parts(content, "OUTPUT_TEXT");
    } else if (type === "reasoning") {
      this.#change({ type: "open", item: copy({ ...item, summary: [] }) });
      await this.#parts(summary ?? [], "SUMMARY_TEXT");
    } else if (type === "function_call") {
      if (typeof item.name !== "string") throw new TypeError("A function_call needs a name.");
      const text = isText(item.arguments) ? item.arguments : JSON.stringify(item.arguments ?? {});
      this.#change({
        type: "open",
        item: copy({ ...item, call_id: item.call_id ?? `call_${randomHex()}`, arguments: "" }),
      });
      await this.#text(text, "ARGUMENTS");
    } else this.#change({ type: "open", item: copy(item) });
    this.#change({ type: "close", status: item.status === "failed" ? "failed" : "completed" });
  }

  async #parts(parts: unknown, kind: TextKind): Promise<void> {
    if (!Array.isArray(parts)) return this.#text(parts, kind);
    for (const part of parts) {
      const partKind = kind === "OUTPUT_TEXT" && part?.type === "refusal" ? "REFUSAL" : kind;
      await this.#text(part?.[TEXT_KINDS[partKind].field], partKind);
      if (this.#stopped) return;
      if (Array.isArray(part.annotations)) this.#change({ type: "annotate", annotations: copy(part.annotations) });
    }
  }

  async #text(text: unknown, kind: TextKind): Promise<void> {
    const fault = `respond gave an item without a string for its ${TEXT_KINDS[kind].field}.`;
    if (!isText(text)) throw new TypeError(fault);
    this.#change({ type: "text", kind });
    await this.#read(typeof text === "string" ? [text] : text, (delta) => {
      if (typeof delta !== "string") throw new TypeError(fault);
      this.#change(delta);
    });
  }
}

type Sequence = Iterable<unknown> | AsyncIterable<unknown>;

function isSequence(value: unknown): value is Sequence {
  return typeof value === "object" && value !== null && (Symbol.asyncIterator in value || Symbol.iterator in value);
}

function isText(value: unknown): value is string | AsyncIterable<unknown> {
  return typeof value === "string" || (isJsonObject(value) && Symbol.asyncIterator in value);
}

/** `for await` would lose what a generator returns. */
async function* withResult(values: Sequence): AsyncIterable<unknown> {
  yield yield* values;
}

/** Fails now for what JSON cannot hold, and keeps the handler's later changes out. */
function copy<T>(value: T): T {
  return JSON.parse(JSON.stringify(value));
}
