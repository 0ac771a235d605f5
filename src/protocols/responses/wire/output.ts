import type { Item } from "./objects.js";
import { completeItem } from "./response.js";

/** A text that arrives in deltas: where it is kept, and how its events are named. */
export interface TextKind {
  /** Its events are `response.<events>.delta` and `.done`. */
  events: string;
  /** The field that holds the whole text, in its part or item and in the `done` event. */
  field: string;
  /** If it is one of an item's parts: the list that holds it, how a part's events are named, and an empty part. */
  part?: { list: "content" | "summary"; events: string; empty(): Record<string, unknown> };
  /** What else its events carry. */
  extra?: object;
}

export const OUTPUT_TEXT: TextKind = {
  events: "output_text",
  field: "text",
  part: {
    list: "content",
    events: "content_part",
    empty: () => ({ type: "output_text", text: "", annotations: [], logprobs: [] }),
  },
  extra: { logprobs: [] },
};
const REFUSAL: TextKind = {
  events: "refusal",
  field: "refusal",
  part: { list: "content", events: "content_part", empty: () => ({ type: "refusal", refusal: "" }) },
};
export const SUMMARY_TEXT: TextKind = {
  events: "reasoning_summary_text",
  field: "text",
  part: { list: "summary", events: "reasoning_summary_part", empty: () => ({ type: "summary_text", text: "" }) },
};
export const ARGUMENTS: TextKind = { events: "function_call_arguments", field: "arguments" };

export const TEXT_KINDS = { OUTPUT_TEXT, REFUSAL, SUMMARY_TEXT, ARGUMENTS };

type Emit = (type: string, fields: object) => void;

interface OpenText {
  kind: TextKind;
  holder: Record<string, unknown>;
  /** The fields by which events point to it. */
  place: object;
}

/** Builds a response's output and announces each step. At most one item is open, and in it at most one text. */
export class OutputWriter {
  readonly items: Item[] = [];
  readonly #emit: Emit | undefined;
  readonly #stamp: (item: Item) => Item;
  #item: Item | undefined;
  #text: OpenText | undefined;

  /**
   * @param emit Without it no event is made.
   * @param stamp Gives an item its ids.
   */
  constructor(emit: Emit | undefined, stamp: (item: Item) => Item) {
    this.#emit = emit;
    this.#stamp = stamp;
  }

  get isOpen(): boolean {
    return this.#item !== undefined;
  }

  /** Opens an assistant's message, ready for `append`. */
  openMessage(): void {
    this.openItem({ type: "message", role: "assistant", content: [] });
    this.openText(OUTPUT_TEXT);
  }

  addMessage(text: string): void {
    this.openMessage();
    this.append(text);
    this.closeItem();
  }

  openItem(fields: Item): void {
    this.closeItem();
    const item = this.#stamp(completeItem({ ...fields, status: "in_progress" }));
    this.#item = item;
    this.items.push(item);
    this.#emit?.("response.output_item.added", { output_index: this.items.length - 1, item });
  }

  openText(kind: TextKind): void {
    this.#closeText();
    const item = this.#item as Item;
    const place: Record<string, unknown> = { item_id: item.id, output_index: this.items.length - 1 };
    if (!kind.part) {
      this.#text = { kind, holder: item, place };
      return;
    }
    const part = kind.part.empty();
    const index = (item[kind.part.list] as object[]).push(part) - 1;
    place[kind.part.list === "content" ? "content_index" : "summary_index"] = index;
    this.#text = { kind, holder: part, place };
    this.#emit?.(`response.${kind.part.events}.added`, { ...place, part });
  }

  append(delta: string): void {
    if (!this.#text || !delta) return;
    const { kind, holder, place } = this.#text;
    holder[kind.field] += delta;
    this.#emit?.(`response.${kind.events}.delta`, { ...place, delta, ...kind.extra });
  }

  /** Ends the open text, which gets these annotations. */
  annotate(annotations: unknown[]): void {
    this.#closeText(annotations);
  }

  closeItem(status = "completed"): void {
    const item = this.#item;
    if (!item) return;
    this.#closeText();
    this.#item = undefined;
    item.status = status;
    this.#emit?.("response.output_item.done", { output_index: this.items.length - 1, item });
  }

  #closeText(annotations: unknown[] = []): void {
    if (!this.#text) return;
    const { kind, holder, place } = this.#text;
    this.#text = undefined;
    const { events, field, extra } = kind;
    this.#emit?.(`response.${events}.done`, { ...place, [field]: holder[field], name: holder.name, ...extra });
    for (const [annotation_index, annotation] of annotations.entries()) {
      this.#emit?.("response.output_text.annotation.added", { ...place, annotation_index, annotation });
    }
    if (annotations.length > 0) holder.annotations = annotations;
    if (kind.part) this.#emit?.(`response.${kind.part.events}.done`, { ...place, part: holder });
  }
}
