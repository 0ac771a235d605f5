import { Refused, requireOk } from "../../client/read.js";
import { base64Of } from "../files.js";
import { isRunning } from "../view.js";
import type { Turn } from "./conversation.js";
import { askAbout, callGateway, type Exchange, remoteId, sendTurn, type Wire } from "./gateway.js";

export const responses: Wire = {
  async send(exchange, answers) {
    const { turn } = exchange;
    const request = {
      input: turn.files.length > 0 ? [{ type: "message", role: "user", content: await contentOf(turn) }] : turn.sent,
      conversation: await remoteId(exchange, () => createConversation(exchange)),
      previous_response_id: answers?.taskId,
      background: turn.isBackground || undefined,
      stream: true,
    };
    await sendTurn(exchange, "openai/responses", { body: JSON.stringify(request) });
  },

  async follow(exchange) {
    const { turn } = exchange;
    const get = (query = "") => askAbout(exchange, pathOf(exchange) + query, { sessionId: undefined });
    if (!turn.isBackground || !isRunning(turn.state)) return get();
    await get("?stream=true").catch((error) => (error instanceof Refused ? get() : Promise.reject(error)));
  },

  cancel: (exchange) => askAbout(exchange, `${pathOf(exchange)}/cancel`, { body: "{}", sessionId: undefined }),
};

function pathOf({ turn }: Exchange): string {
  return `openai/responses/${encodeURIComponent(turn.reply?.taskId ?? "")}`;
}

async function createConversation(exchange: Exchange): Promise<string> {
  const response = await requireOk(await callGateway(exchange, "openai/conversations", { body: "{}" }));
  return (await response.json()).id;
}

async function contentOf({ sent, files }: Turn): Promise<object[]> {
  const parts = files.map(async (file) => {
    const url = `data:${file.type};base64,${await base64Of(file)}`;
    const part = file.type.startsWith("image/")
      ? { type: "input_image", image_url: url }
      : { type: "input_file", file_data: url };
    return { ...part, filename: file.name };
  });
  return [...(sent ? [{ type: "input_text", text: sent }] : []), ...(await Promise.all(parts))];
}
