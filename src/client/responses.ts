import { jsonIn, listAt, textAt, valueAt } from "../host/fields.js";
import { type Failure, failureIn, isEnvelope } from "./failure.js";
import { ReplyReader, usageOf } from "./reader.js";
import { decoded, type Question, type State } from "./reply.js";
import type { ServerEvent } from "./stream.js";

const STATES = new Map<string | undefined, State>([
  ["queued", "submitted"],
  ["in_progress", "working"],
  ["completed", "completed"],
  ["incomplete", "incomplete"],
  ["failed", "failed"],
  ["cancelled", "canceled"],
]);

/** Responses has no item for a file, so an agent sends one as the output of a call with this name. */
const ATTACH_FILE = "attach_file";

/** The text of all of a response's messages, as a client that knows no questions or envelopes sees it. */
export function outputText(response: unknown): string {
  const messages = listAt(response, "output").filter(isMessage);
  return messages.map((message) => textOf(message)).join("");
}

/** The error of a response, or why it is incomplete. */
export function failureOf(response: unknown): Failure | undefined {
  const [code, message] = [textAt(response, "error", "code"), textAt(response, "error", "message")];
  const text = [code, message].filter(Boolean).join(": ") || textAt(response, "incomplete_details", "reason");
  const correlationId = textAt(response, "metadata", "correlationId");
  return text === undefined ? undefined : { code, message: message ?? text, correlationId, text };
}

/** Reads a response and its events. A text is known by its item's place in the output. */
export class ResponsesReader extends ReplyReader {
  /** The arguments of each call that carries a file, which name it. */
  readonly #fileCalls = new Map<string, unknown>();

  readEvent({ type, text, body }: ServerEvent): void {
    const id = String(valueAt(body, ["output_index"]) ?? 0);
    const delta = textAt(body, "delta") ?? "";
    const name = textAt(body, "type") ?? String(type);
    switch (name) {
      case "error":
        this.setState("failed", { failure: failureIn(text) });
        break;
      case "response.output_text.delta":
      case "response.refusal.delta":
        this.appendText("text", id, delta);
        break;
      case "response.reasoning_summary_text.delta":
      case "response.reasoning_text.delta":
        this.appendText("reasoning", id, delta);
        break;
      case "response.output_item.done":
        // Only the last snapshot tells whether a message is output, a question or an envelope.
        if (!isMessage(valueAt(body, ["item"]))) this.#item(valueAt(body, ["item"]), id);
        break;
      default: {
        // An event that lacks its snapshot still has the state in its name.
        const state = STATES.get(name.replace("response.", ""));
        if (!this.read(valueAt(body, ["response"])) && state) this.setState(state);
      }
    }
  }

  /** Takes a whole response, and withdraws the output that it lacks. Gives whether it was a response. */
  read(response: unknown): boolean {
    const state = STATES.get(textAt(response, "status"));
    if (!state) return false;
    const { reply } = this;
    reply.taskId = textAt(response, "id") ?? reply.taskId;
    reply.contextId = textAt(response, "conversation", "id") ?? reply.contextId;
    reply.usage = usageOf(valueAt(response, ["usage", "input_tokens"]), valueAt(response, ["usage", "output_tokens"]));

    const output = listAt(response, "output");
    const last = output.findLastIndex(isMessage);
    const question = state === "completed" || state === "incomplete" ? questionOf(response, output[last]) : undefined;
    const hasEnvelope = state === "failed" && isEnvelope(jsonIn(textOf(output[last])));
    const notOutput = hasEnvelope || (question && isMarkedAsQuestion(response)) ? last : -1;
    // Some servers end a stream with a snapshot that leaves out what they streamed.
    if (output.length > 0 || state === "working") this.#output(output, notOutput);

    if (question) this.setState(question.consent ? "auth_required" : "input_required", { question });
    else this.setState(state, { failure: failureOf(response) });
    if (state === "working") this.setProgress(textAt(response, "metadata", "progress") ?? "");
    return true;
  }

  #output(output: unknown[], notOutput: number): void {
    this.remove(({ type, id }) => type === "text" && id === String(notOutput));
    const calls = new Set(output.map((item) => textAt(item, "call_id")));
    const types = { text: "message", reasoning: "reasoning" };
    this.withdraw(({ type, id }) =>
      type === "tool" || type === "file" ? !calls.has(id) : typeOf(output[Number(id)]) !== types[type],
    );
    for (const [index, item] of output.entries()) if (index !== notOutput) this.#item(item, String(index));
  }

  #item(item: unknown, id: string): void {
    const callId = textAt(item, "call_id") ?? "";
    switch (typeOf(item)) {
      case "message":
        this.setText("text", id, textOf(item));
        break;
      case "reasoning":
        this.setText("reasoning", id, textOf(item, "summary") || textOf(item));
        break;
      case "function_call":
        if (textAt(item, "name") === ATTACH_FILE) this.#fileCalls.set(callId, decoded(valueAt(item, ["arguments"])));
        else this.addToolCall(callId, textAt(item, "name") ?? "", decoded(valueAt(item, ["arguments"])));
        break;
      case "function_call_output":
        if (this.#fileCalls.has(callId)) this.#file(callId, valueAt(item, ["output", 0]));
        else this.addToolResult(callId, decoded(valueAt(item, ["output"])));
    }
  }

  /** Takes an `input_file` or `input_image` part. */
  #file(id: string, part: unknown): void {
    const link = textAt(part, "file_url") ?? textAt(part, "image_url");
    const source = textAt(part, "file_data") ?? link ?? "";
    const [prefix = "", mediaType] = /^data:([^,]*);base64,/.exec(source) ?? [];
    const url = prefix ? undefined : link;
    const base64 = url ? undefined : source.slice(prefix.length);
    const named = this.#fileCalls.get(id);
    const name = textAt(part, "filename") ?? textAt(named, "name");
    this.addFile(id, { name, mediaType: mediaType ?? textAt(named, "mediaType"), base64, url });
  }
}

function questionOf(response: unknown, lastMessage: unknown): Question | undefined {
  const find = (type: string) => listAt(response, "output").findLast((item) => typeOf(item) === type);
  const [approval, consent] = [find("mcp_approval_request"), find("oauth_consent_request")];
  const link = textAt(consent, "consent_link");
  const isMarked = isMarkedAsQuestion(response);
  if (!isMarked && !approval && !link) return undefined;
  const call = { name: textAt(approval, "name") ?? "", input: decoded(valueAt(approval, ["arguments"])) };
  return {
    text: isMarked ? textOf(lastMessage) : (link ?? `Approve ${call.name}?`),
    id: textAt(response, "metadata", "questionId"),
    schema: valueAt(lastMessage, ["schema"]),
    approval: approval ? { ...call, itemId: textAt(approval, "id") } : undefined,
    consent: link ? { link, serverLabel: textAt(consent, "server_label") } : undefined,
  };
}

function isMarkedAsQuestion(response: unknown): boolean {
  return textAt(response, "metadata", "status") === "input_required";
}

/** As in a request's input, a message may leave its type out. */
function typeOf(item: unknown): string | undefined {
  const type = textAt(item, "type") ?? (valueAt(item, ["content"]) ? "message" : undefined);
  return type === "output_message" ? "message" : type;
}

function isMessage(item: unknown): boolean {
  return typeOf(item) === "message";
}

function textOf(item: unknown, field = "content"): string {
  return listAt(item, field)
    .map((part) => textAt(part, "text") ?? textAt(part, "refusal") ?? "")
    .join("");
}
