import { jsonIn, listAt, textAt, valueAt } from "../../host/fields.js";
import { sleep } from "../emulator.js";
import { show } from "../format.js";
import { taskState } from "../view.js";
import { callGateway, type GatewayRequest, openTurn, Refused, readEvents, readJson } from "./gateway.js";
import { type Caller, type Exchange, isRunning, type Turn } from "./turn.js";

const POLL_MILLISECONDS = 1000;

export async function sendA2A(exchange: Exchange): Promise<void> {
  const { thread, turn, streams, answers, agent } = exchange;
  // With a context from the start, every turn reaches the same sandbox.
  thread.id ??= crypto.randomUUID();
  const parts = [{ text: turn.sent }];
  const message = { messageId: turn.id, role: "ROLE_USER", parts, contextId: thread.id, taskId: answers };
  // Only a task whose id is known can be canceled.
  const configuration = streams || agent.a2a !== "native" ? undefined : { returnImmediately: true };
  const request = rpcRequest(streams ? "SendStreamingMessage" : "SendMessage", { message, configuration });
  const response = await openTurn(exchange, "a2a", request);
  const artifacts = new Map<unknown, string>();
  for await (const { data } of readEvents(response)) {
    fold(turn, artifacts, resultOf(jsonIn(data)));
    exchange.changed();
  }
  while (!streams && turn.taskId && isRunning(turn.state)) {
    await sleep(POLL_MILLISECONDS);
    exchange.signal.throwIfAborted();
    // Without the session's id, each poll would start a sandbox.
    const query = `?agent_session_id=${response.headers.get("x-agent-session-id")}`;
    fold(turn, artifacts, { task: await callTask(exchange, "GetTask", turn.taskId, query) });
    exchange.changed();
  }
}

export async function callTask(caller: Caller, method: "GetTask" | "CancelTask", id: string, query = "") {
  return resultOf(await readJson(await callGateway(caller, `a2a${query}`, rpcRequest(method, { id }))));
}

function rpcRequest(method: string, params: object): GatewayRequest {
  return { headers: { "a2a-version": "1.0" }, body: JSON.stringify({ jsonrpc: "2.0", id: 1, method, params }) };
}

function resultOf(reply: unknown): unknown {
  const result = valueAt(reply, ["result"]);
  if (result !== undefined) return result;
  const code = valueAt(reply, ["error", "code"]);
  throw new Refused(code ? `${show(code)}: ${textAt(reply, "error", "message")}` : "The reply is not JSON-RPC.");
}

function fold(turn: Turn, artifacts: Map<unknown, string>, result: unknown): void {
  const [task, statusUpdate, update, message] = ["task", "statusUpdate", "artifactUpdate", "message"].map((kind) =>
    valueAt(result, [kind]),
  );
  turn.taskId = textAt(task, "id") ?? textAt(statusUpdate ?? update, "taskId") ?? turn.taskId;
  for (const artifact of update ? [valueAt(update, ["artifact"])] : listAt(task, "artifacts")) {
    const id = textAt(artifact, "artifactId");
    const before = valueAt(update, ["append"]) ? (artifacts.get(id) ?? "") : "";
    artifacts.set(id, before + textOf(artifact));
  }
  turn.answer = message ? textOf(message) : [...artifacts.values()].join("\n\n");
  if (message) turn.state = "completed";
  const status = valueAt(task ?? statusUpdate, ["status"]);
  if (!status) return;
  turn.state = taskState(textAt(status, "state") ?? "unknown");
  turn.remark = textOf(valueAt(status, ["message"]));
}

/** The parts of a message or an artifact. */
function textOf(holder: unknown): string {
  const texts = listAt(holder, "parts").map((part) => {
    const content = valueAt(part, ["text"]) ?? valueAt(part, ["data"]);
    if (typeof content === "string") return content;
    return `\n${content === undefined ? `[file ${textAt(part, "filename") ?? textAt(part, "url") ?? ""}]` : show(content)}\n`;
  });
  return texts.join("");
}
