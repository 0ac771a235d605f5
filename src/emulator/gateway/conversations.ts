import { randomBytes } from "node:crypto";
import * as v from "valibot";
import type { Item } from "../../protocols/responses/wire/objects.js";
import { Recent } from "../recent.js";
import { Refusal } from "../refusal.js";
import type { EmulatedResponses } from "../services/emulated-responses.js";
import { bodyOf } from "./body-schema.js";
import type { Call } from "./call.js";
import { requestedPage } from "./paging.js";
import { jsonReply, type Reply, unixTime } from "./reply.js";

const REMEMBERED = 10_000;

// The limits are those of OpenAI's API.
const METADATA = v.nullish(
  v.pipe(v.record(v.pipe(v.string(), v.maxLength(64)), v.pipe(v.string(), v.maxLength(512))), v.maxEntries(16)),
  {},
);
const MESSAGE = v.looseObject({
  type: v.optional(v.literal("message"), "message"),
  role: v.picklist(["user", "assistant", "system", "developer"]),
  content: v.union([v.string(), v.array(v.looseObject({ type: v.string() }))]),
});
const ITEM = v.variant("type", [MESSAGE, v.looseObject({ type: v.pipe(v.string(), v.notValue("message")) })]);
const ITEMS = v.pipe(v.array(ITEM), v.maxLength(20));

export interface Conversation {
  user: string;
  /** The session of its first turn. */
  sessionId: string | undefined;
  record: { id: string; object: "conversation"; created_at: number; metadata: Record<string, string> };
}

/** OpenAI's conversation routes for one agent. The items are in its Responses storage, where it reads its history. */
export class Conversations {
  readonly #byId = new Recent<string, Conversation>(REMEMBERED);

  /** Throws unless the caller made it. Foundry is reported to refuse an id that is made up. */
  find({ user, req }: Call, id: string | undefined = req.param("id")): Conversation {
    const conversation = this.#byId.get(id ?? "");
    if (conversation?.user === user) return conversation;
    throw new Refusal(
      "not_found",
      "The conversation was not found. Make one with POST protocols/openai/conversations.",
    );
  }

  async create(call: Call): Promise<Reply> {
    const { metadata, items } = await bodyOf(call, v.object({ metadata: METADATA, items: v.nullish(ITEMS, []) }));
    const id = `conv_${randomBytes(8).toString("hex")}00${randomBytes(16).toString("hex")}`;
    const record = { id, object: "conversation", created_at: unixTime(Date.now()), metadata } as const;
    this.#byId.set(id, { user: call.user, sessionId: undefined, record });
    storageOf(call).addItems(id, items.map(storedItem));
    return jsonReply(record);
  }

  get(call: Call): Reply {
    return jsonReply(this.find(call).record);
  }

  async update(call: Call): Promise<Reply> {
    const { metadata } = await bodyOf(call, v.object({ metadata: METADATA }));
    return jsonReply(Object.assign(this.find(call).record, { metadata }));
  }

  delete(call: Call): Reply {
    const { id } = this.find(call).record;
    this.#byId.delete(id);
    storageOf(call).deleteConversation(id);
    return jsonReply({ id, object: "conversation.deleted", deleted: true });
  }

  async addItems(call: Call): Promise<Reply> {
    const data = (await bodyOf(call, v.object({ items: ITEMS }))).items.map(storedItem);
    storageOf(call).addItems(this.find(call).record.id, data);
    const ids = { first_id: data[0]?.id ?? null, last_id: data.at(-1)?.id ?? null };
    return jsonReply({ object: "list", data, ...ids, has_more: false });
  }

  listItems(call: Call): Reply {
    return jsonReply(requestedPage(call, this.#items(call), ({ id }) => String(id)));
  }

  getItem(call: Call): Reply {
    return jsonReply(this.#item(call));
  }

  deleteItem(call: Call): Reply {
    storageOf(call).deleteItem(String(this.#item(call).id));
    return this.get(call);
  }

  #items(call: Call): Item[] {
    const storage = storageOf(call);
    return storage.historyIds(undefined, this.find(call).record.id).flatMap((id) => storage.item(id) ?? []);
  }

  #item(call: Call): Item {
    const item = this.#items(call).find(({ id }) => id === call.req.param("item"));
    if (!item) throw new Refusal("not_found", "The item was not found in the conversation.");
    return item;
  }
}

function storageOf({ platform, user }: Call): EmulatedResponses {
  return platform.services.responsesOf(platform.settings.name, user);
}

/** An item gets an id of its own and belongs to no response. A message's text becomes a part. */
function storedItem({ response_id: _, ...item }: { type: string; [field: string]: unknown }): Item {
  const entropy = randomBytes(25).toString("hex");
  if (item.type !== "message") return { ...item, id: `item_${entropy}` };
  const part = item.role === "assistant" ? { type: "output_text", annotations: [] } : { type: "input_text" };
  const content = typeof item.content === "string" ? [{ ...part, text: item.content }] : item.content;
  return { ...item, content, id: `msg_${entropy}`, status: "completed" };
}
