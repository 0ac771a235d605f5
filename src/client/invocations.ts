import { listAt, textAt, valueAt } from "../host/fields.js";
import { isJsonObject } from "../host/json.js";
import { failureIn, isEnvelope } from "./failure.js";
import { questionIn, ReplyReader, usageIn } from "./reader.js";
import { textsOf } from "./reply.js";
import type { Content, ServerEvent } from "./stream.js";

/** The header by which an answer names its question. */
export const QUESTION_ID_HEADER = "x-client-question-id";

/** All that an agent's finished status has. Another handler's may have more, and is shown whole. */
const STATUS_FIELDS = new Set(["id", "status", "result", "files", "usage"]);

/** Reads Invocations. The events and fields named here are a `defineAgent` agent's; any others are shown as they are. */
export class InvocationsReader extends ReplyReader {
  #hasStreamed = false;
  #fileCount = 0;

  /** Takes a reply to `POST /invocations` that is no stream. After a 202 the state is `accepted`. */
  readBody(content: Content, status: number, headers: Headers | undefined): void {
    const { text } = content;
    // Plain text that looks like JSON is still text.
    const body = /^text\/plain\b/i.test(headers?.get("content-type") ?? "") ? text : content.body;
    this.reply.taskId = headers?.get("x-agent-invocation-id") ?? undefined;
    if (status === 202) {
      this.reply.taskId = textAt(body, "invocation_id") ?? this.reply.taskId ?? textAt(body, "id");
      this.setState("accepted");
    } else if (status < 400) this.#value({ text, body });
    else this.setState(status === 400 && isEnvelope(body) ? "rejected" : "failed", { failure: failureIn(text) });
  }

  /** Takes a reply to `GET /invocations/{id}` or to its cancel. A status that is not known counts as running. */
  readStatus(content: Content): void {
    const { text, body } = content;
    for (const [index, file] of listAt(body, "files").entries()) this.#file(index, file);
    this.reply.usage = usageIn(valueAt(body, ["usage"])) ?? this.reply.usage;
    const status = textAt(body, "status");
    const error = valueAt(body, ["error"]);
    const failure = failureIn(isEnvelope(error) ? JSON.stringify(error) : text);
    if (status === "completed") this.#value(resultIn(body) ?? content);
    else if (isPause(body)) this.#value(content);
    else if (status === "failed") this.setState("failed", { failure });
    else if (status === "cancelled") this.setState("canceled", { failure: error ? failure : undefined });
    else this.setState("working");
  }

  readEvent(event: ServerEvent): void {
    const { type, text, body } = event;
    if (text === "[DONE]") this.endStream();
    else if (type === "error" && textAt(body, "errorCode") === "CANCELED") this.setState("canceled");
    else if (type === "error" || valueAt(body, ["error"]))
      this.setState("failed", { failure: failureIn(shown(event)) });
    else if (type === "result" || type === "input_required" || isPause(body)) this.#value(event);
    else if (type === "progress") this.setProgress(shown(event));
    else if (!this.#output(event)) {
      this.appendText("text", "stream", (type !== "delta" && this.#hasStreamed ? "\n" : "") + shown(event));
      this.#hasStreamed = true;
    }
  }

  /** The stream has closed in good order. A handler need not send a last event. */
  endStream(): void {
    if (this.reply.state === "working") this.setState("completed");
  }

  /** Takes an event of output other than text, and gives whether it was one. */
  #output({ type, body }: ServerEvent): boolean {
    const usage = type === "usage" ? usageIn(body) : undefined;
    const reasoning = typeof body === "string" ? body : textAt(body, "text");
    if (type === "reset") {
      this.withdraw(() => true);
      this.reply.usage = undefined;
      this.#hasStreamed = false;
      this.#fileCount = 0;
    } else if (usage) {
      const { inputTokens = 0, outputTokens = 0 } = this.reply.usage ?? {};
      this.reply.usage = {
        inputTokens: inputTokens + usage.inputTokens,
        outputTokens: outputTokens + usage.outputTokens,
      };
    } else if (type === "reasoning" && reasoning !== undefined) this.addReasoning(reasoning);
    else if (type === "file" && textAt(body, "mediaType")) this.#file(this.#fileCount++, body);
    else return this.addToolEvent(type, body);
    return true;
  }

  #file(index: number, file: unknown): void {
    const [name, mediaType, base64, url] = ["name", "mediaType", "base64", "url"].map((field) => textAt(file, field));
    this.addFile(String(index), { name, mediaType, base64: url ? undefined : (base64 ?? ""), url });
  }

  /** Takes the value that ends a turn. Its text may have been streamed already. */
  #value(content: Content): void {
    const { text, body } = content;
    if (typeof valueAt(body, ["error"]) === "object") {
      this.setState("failed", { failure: failureIn(text) });
      return;
    }
    const question = isPause(body) ? questionIn(body, textAt(body, "question") ?? "") : undefined;
    const said = question ? (textAt(body, "text") ?? "") : shown(content);
    if (said !== textsOf(this.reply).join("")) this.setText("text", "value", said);
    if (question) this.setState(question.consent ? "auth_required" : "input_required", { question });
    else this.setState("completed");
  }
}

function isPause(body: unknown): boolean {
  return textAt(body, "status") === "input_required" && textAt(body, "question") !== undefined;
}

function resultIn(status: unknown): Content | undefined {
  if (!isJsonObject(status) || !("id" in status && "result" in status)) return undefined;
  const isAgents = Object.keys(status).every((field) => STATUS_FIELDS.has(field));
  return isAgents ? { text: JSON.stringify(status.result), body: status.result } : undefined;
}

/** A JSON string without its quotes, and anything else as it was sent. */
export function shown({ text, body }: Content): string {
  return typeof body === "string" ? body : text;
}
