import { isJsonObject } from "../../host/json.js";
import { pacer } from "../../host/time.js";
import { addUsage, checkDirective, type Ending, endingOf, isDirective } from "./directives.js";
import type { Directive, Reply } from "./handler.js";
import { entropy, isItemType } from "./wire/ids.js";
import type { Item, Usage } from "./wire/objects.js";
import { ARGUMENTS, OUTPUT_TEXT, type OutputWriter, REFUSAL, SUMMARY_TEXT, type TextKind } from "./wire/output.js";

/** What a handler has said so far. */
export class Draft {
  readonly output: OutputWriter;
  metadata: Record<string, string> = {};
  usage: Usage | undefined;
  state: unknown;
  /** How the response ends if the handler returns now. */
  ending: Ending = { status: "completed", outcome: "completed" };
  readonly #pace = pacer();
  #stopped = false;

  constructor(output: OutputWriter) {
    this.output = output;
  }

  /** Takes all that a handler yields or returns. Output that the protocol cannot carry throws a `TypeError`. */
  async write(reply: Reply): Promise<void> {
    if (reply === undefined || reply === null) throw new TypeError("respond returned nothing.");
    await this.#read(isSequence(reply) ? reply : [reply], (value) => this.#take(value));
  }

  /** From now on nothing changes, and the handler's generator is closed at its next `yield`. */
  stop(): void {
    this.#stopped = true;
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
    if (typeof value === "string") return this.#delta(value);
    const type = isJsonObject(value) ? value.type : undefined;
    if (typeof type !== "string") throw new TypeError("respond must give strings, or objects that have a type.");
    if (isDirective(type)) return this.#directive(checkDirective(value as Directive));
    if (!isItemType(type)) throw new TypeError(`respond gave an object of type "${type}", which is not an item.`);
    return this.#item(value as Item);
  }

  #delta(delta: string): void {
    if (delta && !this.output.isOpen) this.output.openMessage();
    this.output.append(delta);
  }

  #directive(directive: Directive): void {
    if (directive.type === "usage") this.usage = addUsage(this.usage, directive);
    else if (directive.type === "metadata") this.metadata = { ...this.metadata, ...directive.metadata };
    else if (directive.type === "state") this.state = copy({ state: directive.state }).state;
    else this.ending = endingOf(directive);
  }

  async #item(item: Item): Promise<void> {
    const { type, content, summary } = item;
    if (type === "message") {
      this.output.openItem(copy({ ...item, role: "assistant", content: [] }));
      await this.#parts(content, OUTPUT_TEXT);
    } else if (type === "reasoning") {
      this.output.openItem(copy({ ...item, summary: [] }));
      await this.#parts(summary ?? [], SUMMARY_TEXT);
    } else if (type === "function_call") {
      if (typeof item.name !== "string") throw new TypeError("A function_call needs a name.");
      const text = isText(item.arguments) ? item.arguments : JSON.stringify(item.arguments ?? {});
      this.output.openItem(copy({ ...item, call_id: item.call_id ?? `call_${entropy()}`, arguments: "" }));
      await this.#text(text, ARGUMENTS);
    } else this.output.openItem(copy(item));
    if (!this.#stopped) this.output.closeItem(item.status === "failed" ? "failed" : "completed");
  }

  async #parts(parts: unknown, kind: TextKind): Promise<void> {
    if (!Array.isArray(parts)) return this.#text(parts, kind);
    for (const part of parts) {
      const partKind = kind === OUTPUT_TEXT && part?.type === "refusal" ? REFUSAL : kind;
      await this.#text(part?.[partKind.field], partKind);
      if (this.#stopped) return;
      if (Array.isArray(part.annotations)) this.output.annotate(copy(part.annotations));
    }
  }

  async #text(text: unknown, kind: TextKind): Promise<void> {
    const fault = `respond gave an item without a string for its ${kind.field}.`;
    if (!isText(text)) throw new TypeError(fault);
    this.output.openText(kind);
    await this.#read(typeof text === "string" ? [text] : text, (delta) => {
      if (typeof delta !== "string") throw new TypeError(fault);
      this.output.append(delta);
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
