import { A2AReader, rpcErrorIn } from "../../client/a2a.js";
import { eventsOf, isStream } from "../../client/stream.js";
import { valueAt } from "../../host/fields.js";
import { sleep } from "../emulator.js";
import { callGateway, type GatewayRequest, openTurn, Refused, readJson } from "./gateway.js";
import { type Caller, type Exchange, isRunning, showReply } from "./turn.js";

const POLL_MILLISECONDS = 1000;

export async function sendA2A(exchange: Exchange): Promise<void> {
  const { thread, turn, streams, answers, agent } = exchange;
  // With a context from the start, every turn reaches the same sandbox.
  thread.id ??= crypto.randomUUID();
  const parts = [{ text: turn.sent }];
  const message = { messageId: turn.id, role: "ROLE_USER", parts, contextId: thread.id, taskId: answers?.taskId };
  // Only a task whose id is known can be canceled.
  const configuration = streams || agent.a2a !== "native" ? undefined : { returnImmediately: true };
  const request = rpcRequest(streams ? "SendStreamingMessage" : "SendMessage", { message, configuration });
  const response = await openTurn(exchange, "a2a", request);
  const reader = new A2AReader();
  function read(result: unknown): void {
    reader.read(result);
    showReply(exchange, reader.reply);
  }
  if (isStream(response)) for await (const { body } of eventsOf(response)) read(resultOf(body));
  else read(resultOf(await readJson(response)));
  while (!streams && turn.taskId && isRunning(turn.state)) {
    await sleep(POLL_MILLISECONDS);
    exchange.signal.throwIfAborted();
    // Without the session's id, each poll would start a sandbox.
    const query = `?agent_session_id=${response.headers.get("x-agent-session-id")}`;
    read({ task: await callTask(exchange, "GetTask", turn.taskId, query) });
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
  const error = rpcErrorIn(reply);
  throw new Refused(error ? `${error.code}: ${error.message}` : "The reply is not JSON-RPC.");
}
