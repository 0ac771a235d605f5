// What a `respond` handler's output and end are on Responses.
import type { TurnEnd } from "../../../runs/entries.js";
import { type Conclusion, type ResponseLocal, type ResponseShapes, ResponseView } from "../view.js";
import { STORAGE_ERROR } from "../wire/errors.js";
import type { Item } from "../wire/objects.js";
import { TEXT_KINDS } from "../wire/output.js";
import { addUsage } from "../wire/usage.js";
import type { Directive, Respond } from "./types.js";

/** One change to a response, as a run's log holds it. A string is a delta of the open text, or begins a message. */
export type Change =
  | string
  | { type: "open"; item: Item }
  | { type: "text"; kind: keyof typeof TEXT_KINDS }
  | { type: "annotate"; annotations: unknown[] }
  | { type: "close"; status: string }
  | Extract<Directive, { type: "usage" | "metadata" | "state" }>;

export interface Shapes {
  request: ResponseShapes["request"];
  local: ResponseLocal & { respond(ended: Promise<unknown>): ReturnType<Respond> };
  output: Change;
  question: never;
  /** How the handler ended the response, and the text of a last message that the host adds. */
  result: Conclusion & { finalMessage?: string };
}

export class HandlerView extends ResponseView<Shapes> {
  protected show(change: Change): void {
    const { output } = this;
    if (typeof change === "string") {
      if (!output.isOpen) output.openMessage();
      output.append(change);
    } else if (change.type === "open") output.openItem(structuredClone(change.item));
    else if (change.type === "text") output.openText(TEXT_KINDS[change.kind]);
    else if (change.type === "annotate") output.annotate(change.annotations);
    else if (change.type === "close") output.closeItem(change.status);
    else if (change.type === "usage") this.usage = addUsage(this.usage, change);
    else if (change.type === "metadata") this.metadata = { ...this.metadata, ...change.metadata };
    else this.state = change.state;
  }

  protected conclude(end: TurnEnd<Shapes>): Conclusion {
    const { result, error } = end.type === "end" ? end : { result: undefined, error: undefined };
    this.output.closeItem("incomplete");
    if (this.turn.isUnstored) return { status: "failed", error: STORAGE_ERROR, output: [] };
    if (!result) {
      const output = error?.code === "OUTPUT_TOO_LARGE" ? [] : this.output.items;
      return { status: "failed", error: { code: "server_error", message: error?.message ?? "" }, output };
    }
    const { finalMessage, ...conclusion } = result;
    if (finalMessage) this.output.addMessage(finalMessage);
    return conclusion;
  }
}
