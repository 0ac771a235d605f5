import { listAt, textAt, valueAt } from "../host/fields.js";
import { isJsonObject } from "../host/json.js";
import { failureIn } from "./failure.js";
import { questionIn, ReplyReader, usageIn } from "./reader.js";
import { isPaused, isRunning, type State } from "./reply.js";

const STATES: State[] = [
  "submitted",
  "working",
  "input_required",
  "auth_required",
  "completed",
  "rejected",
  "failed",
  "canceled",
];

/** The state of a task or a status update, from either A2A version. */
export function stateOf(task: unknown): State | undefined {
  const name = textAt(task, "status", "state")?.replace("TASK_STATE_", "").replace("-", "_").toLowerCase();
  return STATES.find((state) => state === name);
}

/** The tasks whose state a JSON-RPC result tells, whatever the method or version. */
export function tasksIn(result: unknown): { id: string; contextId: string | undefined; state: State }[] {
  const candidates = [result, valueAt(result, ["task"]), valueAt(result, ["statusUpdate"]), ...listAt(result, "tasks")];
  return candidates.flatMap((task) => {
    const [id, state] = [textAt(task, "taskId") ?? textAt(task, "id"), stateOf(task)];
    return id && state ? { id, contextId: textAt(task, "contextId"), state } : [];
  });
}

/** The error in a JSON-RPC reply, which comes with HTTP 200. `errorCodes()` gives the names in its details. */
export function rpcErrorIn(reply: unknown): { code: number; message: string } | undefined {
  const code = valueAt(reply, ["error", "code"]);
  return typeof code === "number" ? { code, message: textAt(reply, "error", "message") ?? "" } : undefined;
}

/** Reads the results of A2A 1.0. */
export class A2AReader extends ReplyReader {
  /** A task that is polled shows the same messages again. */
  readonly #seenMessages = new Set<string>();
  /** How many files each artifact has. */
  readonly #fileCounts = new Map<string, number>();

  /** Takes a result of `SendMessage` or of a stream. Give the result of `GetTask` as `{ task }`. */
  read(result: unknown): void {
    const [task, statusUpdate, artifactUpdate, message] = ["task", "statusUpdate", "artifactUpdate", "message"].map(
      (kind) => valueAt(result, [kind]),
    );
    const event = task ?? statusUpdate ?? artifactUpdate ?? message;
    const { reply } = this;
    reply.taskId = textAt(event, task ? "id" : "taskId") ?? reply.taskId;
    reply.contextId = textAt(event, "contextId") ?? reply.contextId;
    reply.usage = usageIn(valueAt(event, ["metadata", "usage"])) ?? reply.usage;
    if (task) this.#task(task);
    else if (statusUpdate) this.#status(statusUpdate);
    else if (artifactUpdate) this.#output(valueAt(event, ["artifact"]), valueAt(event, ["append"]) === true);
    else if (message) {
      this.#output(message, false);
      this.setState("completed");
    }
  }

  #task(task: unknown): void {
    const history = listAt(task, "history");
    const turnStart = history.findLastIndex((message) => textAt(message, "role") === "ROLE_USER") + 1;
    for (const message of history.slice(turnStart)) this.#activity(message);
    for (const artifact of listAt(task, "artifacts")) this.#output(artifact, false);
    this.#status(task);
  }

  #status(holder: unknown): void {
    const state = stateOf(holder) ?? "working";
    const message = valueAt(holder, ["status", "message"]);
    const said = textOf(message);
    if (isRunning(state)) {
      this.setState(state);
      if (!this.#activity(message)) this.setProgress(said);
    } else if (isPaused(state)) {
      this.setState(state, { question: questionIn(valueAt(message, ["metadata"]), said) });
    } else if (state === "completed") {
      if (!this.reply.parts.some((part) => part.type === "text" && part.text)) this.#output(message, false);
      this.setState(state);
    } else this.setState(state, { failure: said ? failureIn(said) : undefined });
  }

  /** Takes a message of reasoning or tool events, and gives whether it was one. */
  #activity(message: unknown): boolean {
    if (textAt(message, "metadata", "type") !== "reasoning") {
      const events = listAt(message, "parts").map((part) => valueAt(part, ["data"]));
      return events.filter((event) => this.addToolEvent(textAt(event, "type"), event)).length > 0;
    }
    const id = textAt(message, "messageId");
    if (!id || !this.#seenMessages.has(id)) this.addReasoning(textOf(message));
    if (id) this.#seenMessages.add(id);
    return true;
  }

  /** Takes an artifact, or a message that is the answer. */
  #output(holder: unknown, append: boolean): void {
    const id = textAt(holder, "artifactId") ?? "";
    if (append) this.appendText("text", id, textOf(holder));
    else this.setText("text", id, textOf(holder));

    const before = this.#fileCounts.get(id) ?? 0;
    let count = append ? before : 0;
    for (const part of listAt(holder, "parts")) {
      const [base64, url] = [valueAt(part, ["raw"]), textAt(part, "url")];
      if (typeof base64 !== "string" && !url) continue;
      const named = { name: textAt(part, "filename"), mediaType: textAt(part, "mediaType") };
      this.addFile(`${count++} ${id}`, { ...named, base64: url ? undefined : String(base64), url });
    }
    this.#fileCounts.set(id, count);
    if (count >= before) return;
    const gone = new Set(Array.from({ length: before - count }, (_, index) => `${count + index} ${id}`));
    this.withdraw((part) => part.type === "file" && gone.has(part.id));
  }
}

/** The text and data parts of a message or an artifact. Data is JSON on a line of its own. */
function textOf(holder: unknown): string {
  let text = "";
  for (const part of listAt(holder, "parts").filter(isJsonObject)) {
    if (typeof part.text === "string") text += part.text;
    else if ("data" in part) text += `${text && !text.endsWith("\n") ? "\n" : ""}${JSON.stringify(part.data)}\n`;
  }
  return text;
}
