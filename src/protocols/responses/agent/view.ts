// What an agent's output, questions and failures are on Responses.
import { envelopeOf } from "../../../agent/errors.js";
import { asText } from "../../../agent/input/input.js";
import {
  ofType,
  type StoredFile,
  type StoredOutput,
  sizeOf,
  type ToolCall,
  type ToolResult,
} from "../../../agent/output.js";
import { questionText } from "../../../agent/questions.js";
import { type AgentShapes, memoryOf, outputsUpTo } from "../../../agent/shapes.js";
import type { End, Question, TurnEnd } from "../../../runs/entries.js";
import { type Conclusion, type ResponseData, type ResponseLocal, ResponseView } from "../view.js";
import type { Item } from "../wire/objects.js";
import { ARGUMENTS, OUTPUT_TEXT, SUMMARY_TEXT } from "../wire/output.js";
import { addUsage } from "../wire/usage.js";
import { ATTACH_FILE, UNFINISHED_CALL } from "./history.js";

/** `earlier` is what a client that keeps the conversation itself has sent along. */
export type Shapes = AgentShapes<ResponseData & { earlier: Item[] }, ResponseLocal>;

export const INPUT_REQUIRED = "input_required";

/** Progress travels in a snapshot of the whole response. This much of that is free, so that a stream stays linear. */
const BYTES_PER_PROGRESS = 16 * 1024;
const METADATA_LENGTH = 512;

export class AgentView extends ResponseView<Shapes> {
  /** What the open item holds. */
  #open: "text" | "reasoning" | undefined;
  #unfinishedCalls = new Set<string>();
  #files = 0;
  #bytes = 0;
  /** How many bytes of snapshots progress may still send. */
  #allowance = 0;

  protected show(output: StoredOutput): void {
    const size = sizeOf(output);
    this.#allowance += size * 4;
    if (typeof output === "string" || output.type !== "progress") this.#bytes += size;
    if (typeof output === "string") this.#append("text", output);
    else if (output.type === "progress") this.#progress(output.text);
    else if (output.type === "reasoning") this.#append("reasoning", output.text);
    else if (output.type === "tool_call") this.#call(output);
    else if (output.type === "tool_result") this.#result(output);
    else if (output.type === "file") this.#file(output);
    else if (output.type === "usage") {
      this.usage = addUsage(this.usage, { input_tokens: output.inputTokens, output_tokens: output.outputTokens });
    }
  }

  protected conclude(end: TurnEnd<Shapes>): Conclusion {
    const hasFailed = end.type === "end" && end.error !== undefined;
    this.output.closeItem(hasFailed ? "incomplete" : "completed");
    // Clients take a call that has no output for one that they must make.
    for (const id of this.#unfinishedCalls) this.#callOutput(id, UNFINISHED_CALL);
    this.metadata = {};
    this.state = hasFailed ? undefined : wrapped(memoryOf(this.turn));
    if (end.type === "question") return this.#ask(end);
    if (hasFailed) return this.#fail(end);
    if (end.result?.text !== undefined) this.output.addMessage(end.result.text);
    return { status: "completed" };
  }

  protected override reset(): void {
    super.reset();
    [this.#open, this.#unfinishedCalls, this.#files, this.#bytes, this.#allowance] = [undefined, new Set(), 0, 0, 0];
  }

  #ask({ id, body }: Question<Shapes>): Conclusion {
    const { schema, approval, consent } = body;
    this.metadata = { status: INPUT_REQUIRED, questionId: id };
    this.output.openItem({ type: "message", role: "assistant", content: [], ...(schema && { schema }) });
    this.output.openText(OUTPUT_TEXT);
    this.output.append(questionText(body, this.options.isCopy));
    if (approval) {
      const call = { server_label: "agent", name: approval.name, arguments: JSON.stringify(approval.input) };
      this.output.openItem({ type: "mcp_approval_request", ...call });
    }
    for (const { link, serverLabel } of consent ?? []) {
      this.output.openItem({ type: "oauth_consent_request", consent_link: link, server_label: serverLabel });
    }
    this.output.closeItem();
    // The playground shows the consent button only on an incomplete response.
    return { status: consent ? "incomplete" : "completed" };
  }

  #fail(end: End<Shapes>): Conclusion {
    const failure = end.error as NonNullable<typeof end.error>;
    const { items } = this.output;
    // Text that nobody has seen is left out, so that the response's text is the envelope alone.
    const seen = this.turn.start.request.data.isStreamed ? [...items] : items.filter(({ type }) => type !== "message");
    this.output.addMessage(JSON.stringify(envelopeOf(failure, this.turn.start.correlationId)));
    const output = [...(failure.code === "OUTPUT_TOO_LARGE" ? [] : seen), ...items.slice(-1)];
    return { status: "failed", error: { code: failure.code, message: failure.message }, output };
  }

  #append(kind: "text" | "reasoning", text: string): void {
    if (this.#open !== kind || !this.output.isOpen) {
      if (kind === "text") this.output.openMessage();
      else {
        this.output.openItem({ type: "reasoning", summary: [] });
        this.output.openText(SUMMARY_TEXT);
      }
    }
    this.#open = kind;
    this.output.append(text);
  }

  /** The protocol has no event for progress, and an item would be part of the result. */
  #progress(text: string): void {
    this.metadata = { progress: text.slice(0, METADATA_LENGTH) };
    this.#allowance += BYTES_PER_PROGRESS;
    if (this.#bytes > this.#allowance) return;
    this.#allowance -= this.#bytes;
    this.announce("response.in_progress", () => ({ response: this.response }));
  }

  #call({ id, name, input }: Omit<ToolCall, "type">): void {
    this.output.openItem({ type: "function_call", call_id: id, name, arguments: "" });
    this.output.openText(ARGUMENTS);
    this.output.append(JSON.stringify(input));
    this.output.closeItem();
    this.#unfinishedCalls.add(id);
  }

  #result({ id, output }: ToolResult): void {
    if (!this.#unfinishedCalls.has(id)) {
      // The call was made before a question, and a pair must be in one response.
      const call = ofType(outputsUpTo(this.turn), "tool_call").findLast((each) => each.id === id);
      this.#call(call ?? { id, name: "tool", input: {} });
    }
    this.#callOutput(id, asText(output));
  }

  #file({ name, mediaType, base64, url }: StoredFile): void {
    const id = `file_${this.turn.run.runId.slice(0, 12)}_${this.turn.index}_${this.#files++}`;
    const source = url ?? `data:${mediaType};base64,${base64}`;
    const part = mediaType.startsWith("image/")
      ? { type: "input_image", image_url: source }
      : { type: "input_file", filename: name, [url ? "file_url" : "file_data"]: source };
    this.#call({ id, name: ATTACH_FILE, input: { name, mediaType } });
    this.#callOutput(id, [part]);
  }

  #callOutput(id: string, output: unknown): void {
    this.output.openItem({ type: "function_call_output", call_id: id, output });
    this.output.closeItem();
    this.#unfinishedCalls.delete(id);
  }
}

/** Release 0.1 marked a paused response with a bare text as its state. */
function wrapped(memory: unknown): { memory: unknown } | undefined {
  return memory === undefined ? undefined : { memory };
}
