import { isJsonObject } from "../../../host/json.js";
import { badRequest, type Refusal } from "../wire/errors.js";
import type { Item } from "../wire/objects.js";

/** An earlier response's input, followed by its output. */
export interface PastTurn {
  /** Unknown if another host stored the turn and the service does not say. */
  responseId: string | undefined;
  items: Item[];
}

/** The items of turns that come newest first, in the order in which they were said. A positive `limit` keeps the newest. */
export async function itemsInOrder(turns: AsyncIterable<PastTurn>, limit = 0): Promise<Item[]> {
  const lists: Item[][] = [];
  let count = 0;
  for await (const { items } of turns) {
    lists.push(items);
    count += items.length;
    if (limit > 0 && count >= limit) break;
  }
  return lists
    .reverse()
    .flat()
    .slice(limit > 0 ? -limit : 0);
}

/** An item without the data of its files and images, so that a history's memory follows its text. */
export function withoutFileData(item: Item): Item {
  const lean = { ...item };
  if (item.type === "image_generation_call") delete lean.result;
  for (const field of ["content", "output"]) {
    const value = item[field];
    if (value) lean[field] = Array.isArray(value) ? value.map(partWithoutData) : partWithoutData(value);
  }
  return lean;
}

function partWithoutData(part: unknown): unknown {
  if (!isJsonObject(part)) return part;
  const { image_url: _image, file_data: _file, file_url: _url, input_audio: _audio, video_url: _video, ...rest } = part;
  return rest;
}

/** An agent's `metadata.conversationId` names a chain by its first response. As a conversation that would be empty. */
export function chainAsConversation(id: string): Refusal {
  const advice = "To continue from a response, send the id of the latest one as previous_response_id.";
  return badRequest("conversation", `'${id}' is the id of a response, not of a conversation. ${advice}`);
}
