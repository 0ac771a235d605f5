import { textAt, valueAt } from "../host/fields.js";
import type { Failure } from "./failure.js";
import {
  type FilePart,
  isRunning,
  type Part,
  type Question,
  type Reply,
  type ReplyEvent,
  type State,
  type TextPart,
  type ToolPart,
  type Usage,
} from "./reply.js";

/** Builds a `Reply` from events and snapshots, in any mix. Each protocol's reader says what its wire format means. */
export abstract class ReplyReader {
  /** The same object throughout, changed in place. */
  readonly reply: Reply = { state: "working", parts: [] };
  readonly #parts = new Map<string, Part>();
  readonly #report: (event: ReplyEvent) => void;

  constructor(onEvent: (event: ReplyEvent) => void = () => {}) {
    this.#report = onEvent;
  }

  protected setState(state: State, why: { question?: Question; failure?: Failure | undefined } = {}): void {
    Object.assign(this.reply, { state, question: why.question, failure: why.failure });
    if (!isRunning(state)) this.reply.progress = undefined;
  }

  protected setProgress(text: string): void {
    if (text && text !== this.reply.progress) this.#report({ type: "progress", text });
    this.reply.progress = text || undefined;
  }

  protected appendText(type: TextPart["type"], id: string, text: string): void {
    if (!text) return;
    const part = this.#find<TextPart>(type, id) ?? this.#add({ type, id, text: "" });
    part.text += text;
    this.#report({ type, id, text });
  }

  /** Takes a whole text. If it does not go on from what was held, that is withdrawn. */
  protected setText(type: TextPart["type"], id: string, text: string): void {
    const part = this.#find<TextPart>(type, id);
    if (part && !text.startsWith(part.text)) {
      part.text = "";
      this.#report({ type: "withdrawn" });
    }
    this.appendText(type, id, text.slice(part?.text.length));
  }

  /** Takes a piece of reasoning that has no id. Pieces in a row are one part. */
  protected addReasoning(text: string): void {
    const last = this.reply.parts.at(-1);
    this.appendText("reasoning", last?.type === "reasoning" ? last.id : String(this.reply.parts.length), text);
  }

  protected addToolCall(id: string, name: string, input: unknown): void {
    const known = this.#find<ToolPart>("tool", id);
    if (known) Object.assign(known, { name, input });
    else this.#report({ type: "tool_call", tool: this.#add({ type: "tool", id, name, input }) });
  }

  /** The call may have been in an earlier turn, before its approval. Then its name is not known. */
  protected addToolResult(id: string, output: unknown): void {
    const tool = this.#find<ToolPart>("tool", id) ?? this.#add<ToolPart>({ type: "tool", id, name: "", input: null });
    const isNew = !("output" in tool);
    tool.output = output ?? null;
    if (isNew) this.#report({ type: "tool_result", tool });
  }

  /** Takes a `tool_call` or `tool_result` as A2A and Invocations send it, and gives whether it was one. */
  protected addToolEvent(type: string | undefined, event: unknown): boolean {
    const [id, name] = [textAt(event, "id"), textAt(event, "name")];
    if (id && name && type === "tool_call") this.addToolCall(id, name, valueAt(event, ["input"]));
    else if (id && type === "tool_result") this.addToolResult(id, valueAt(event, ["output"]));
    else return false;
    return true;
  }

  protected addFile(id: string, fields: Omit<FilePart, "type" | "id">): void {
    const known = this.#find<FilePart>("file", id);
    if (known) Object.assign(known, fields);
    else this.#report({ type: "file", file: this.#add({ type: "file", id, ...fields }) });
  }

  /** Withdraws the parts for which `isGone` holds. */
  protected withdraw(isGone: (part: Part) => boolean): void {
    if (this.remove(isGone)) this.#report({ type: "withdrawn" });
  }

  /** Takes parts out with no report, and gives whether there were any. */
  protected remove(isGone: (part: Part) => boolean): boolean {
    const gone = this.reply.parts.filter(isGone);
    for (const { type, id } of gone) this.#parts.delete(`${type} ${id}`);
    if (gone.length > 0) this.reply.parts = [...this.#parts.values()];
    return gone.length > 0;
  }

  #find<P extends Part>(type: P["type"], id: string): P | undefined {
    return this.#parts.get(`${type} ${id}`) as P | undefined;
  }

  #add<P extends Part>(part: P): P {
    this.#parts.set(`${part.type} ${part.id}`, part);
    this.reply.parts.push(part);
    return part;
  }
}

export function usageOf(inputTokens: unknown, outputTokens: unknown): Usage | undefined {
  if (typeof inputTokens !== "number" || typeof outputTokens !== "number") return undefined;
  return { inputTokens, outputTokens };
}

/** Reads `usage` as A2A and Invocations send it. */
export function usageIn(usage: unknown): Usage | undefined {
  return usageOf(valueAt(usage, ["inputTokens"]), valueAt(usage, ["outputTokens"]));
}

/** Reads the fields that an A2A question has as metadata, and an Invocations pause in its body. */
export function questionIn(fields: unknown, text: string): Question {
  const [name, link] = [textAt(fields, "approval", "name"), textAt(fields, "consent", 0, "link")];
  return {
    text,
    id: textAt(fields, "questionId"),
    schema: valueAt(fields, ["schema"]),
    approval: name ? { name, input: valueAt(fields, ["approval", "input"]) } : undefined,
    consent: link ? { link, serverLabel: textAt(fields, "consent", 0, "serverLabel") } : undefined,
  };
}
