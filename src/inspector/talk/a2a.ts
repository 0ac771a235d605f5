import { Refused } from "../../client/read.js";
import { base64Of } from "../files.js";
import { isRunning } from "../view.js";
import { askAbout, type Exchange, type GatewayRequest, remoteId, sendTurn, type Wire } from "./gateway.js";

export const a2a: Wire = {
  async send(exchange, answers) {
    const { turn } = exchange;
    const files = turn.files.map(async (file) => ({
      raw: await base64Of(file),
      filename: file.name,
      mediaType: file.type,
    }));
    const message = {
      messageId: turn.id,
      role: "ROLE_USER",
      parts: [...(turn.sent ? [{ text: turn.sent }] : []), ...(await Promise.all(files))],
      // With a context from the start, every turn reaches the same sandbox.
      contextId: await remoteId(exchange),
      taskId: answers?.taskId,
      metadata: answers?.question?.id && { questionId: answers.question.id },
    };
    // A send that blocks would not give the task's id, without which it cannot be canceled.
    const request =
      (await exchange.streams()) && !turn.isBackground
        ? rpcRequest("SendStreamingMessage", { message })
        : rpcRequest("SendMessage", { message, configuration: { returnImmediately: true } });
    await sendTurn(exchange, "a2a", request);
  },

  async follow(exchange) {
    const get = () => callTask(exchange, "GetTask");
    if (!(await exchange.streams()) || !isRunning(exchange.turn.state)) return get();
    // A task that has ended takes no subscriber.
    await callTask(exchange, "SubscribeToTask").catch((error) =>
      error instanceof Refused ? get() : Promise.reject(error),
    );
  },

  cancel: (exchange) => callTask(exchange, "CancelTask"),
};

function callTask(exchange: Exchange, method: string): Promise<void> {
  return askAbout(exchange, "a2a", rpcRequest(method, { id: exchange.turn.reply?.taskId }));
}

export function rpcRequest(method: string, params: object): GatewayRequest {
  return { headers: { "a2a-version": "1.0" }, body: JSON.stringify({ jsonrpc: "2.0", id: 1, method, params }) };
}
