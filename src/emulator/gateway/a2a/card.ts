import { listAt, objectIn, valueAt } from "../../../host/fields.js";
import { isJsonObject } from "../../../host/json.js";
import { KEPT_CARD_FIELDS, NATIVE_STREAMING } from "../../guesses.js";
import { CARD_PATH, endpointPath } from "../../paths.js";
import { Refusal } from "../../refusal.js";
import type { SessionRequest } from "../../sessions/session.js";
import type { Settings } from "../../settings.js";
import type { Call } from "../call.js";
import { forward, replyText } from "../forward.js";
import { jsonReply, type Reply } from "../reply.js";

// No caller can name this session, and it is in nobody's list.
export const CARD_SESSION: SessionRequest = {
  id: "_card",
  user: undefined,
  purpose: "Serves the card",
  disposable: true,
};

type Card = Record<string, unknown>;

/** The public card. Only in native mode is the container asked, so elsewhere a 200 says nothing of it. */
export async function serveCard(call: Call): Promise<Reply> {
  const { settings } = call.platform;
  const isNative = settings.a2a === "native";
  const card = isNative ? await containerCard(call) : manifestCard(settings);
  const url = `${call.url.origin}${endpointPath(settings.name)}/protocols/a2a`;
  if (call.req.param("version") === "v0.3") {
    return jsonReply({ ...card, url, protocolVersion: "0.3.0", preferredTransport: "JSONRPC" });
  }
  const versions = isNative ? ["1.0"] : ["1.0", "0.3"];
  const supportedInterfaces = versions.map((protocolVersion) => ({ url, protocolBinding: "JSONRPC", protocolVersion }));
  return jsonReply({ ...card, supportedInterfaces });
}

function manifestCard({ name, card }: Settings): Card {
  const extensions = ["citations", "mcp-approval-request"].map((extension) => ({
    uri: `https://ai.azure.com/a2a/extensions/${extension}/v1`,
  }));
  const capabilities = { streaming: false, pushNotifications: false, extensions };
  return { name, ...card, capabilities, defaultInputModes: ["text"], defaultOutputModes: ["text"] };
}

async function containerCard(call: Call): Promise<Card> {
  const sent = { protocol: "a2a", path: CARD_PATH, headers: { "a2a-version": "1.0" } } as const;
  const reply = await forward(call, CARD_SESSION, sent);
  const card = objectIn(await replyText(reply));
  if (reply.status !== 200 || !card) {
    throw new Refusal("not_found", `The container has no card: GET ${CARD_PATH} answered ${reply.status} without one.`);
  }
  const streaming = NATIVE_STREAMING && valueAt(card, ["capabilities", "streaming"]) === true;
  const skills = listAt(card, "skills").filter(isJsonObject);
  return {
    ...Object.fromEntries(KEPT_CARD_FIELDS.map((field) => [field, card[field]])),
    skills: skills.map(({ securityRequirements: _current, security: _older, ...skill }) => skill),
    capabilities: { streaming, pushNotifications: false },
  };
}
