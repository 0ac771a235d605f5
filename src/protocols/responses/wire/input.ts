import { isJsonObject } from "../../../host/json.js";
import type { ResponseStorage } from "../stores/storage.js";
import { badRequest } from "./errors.js";
import { isItemType } from "./ids.js";
import type { Item } from "./objects.js";
import { isBareReference } from "./schema.js";

// The other types have no status.
const HAS_STATUS = /^(message|reasoning)$|_call(_output)?$/;

/** A valid `input` as a list of typed items, with each message's content as a list of parts. */
export function normaliseInput(input: unknown): Item[] {
  const items = typeof input === "string" ? [{ role: "user", content: input }] : (input ?? []);
  return (items as Partial<Item>[]).map((item) => {
    const type = item.type ?? (isBareReference(item) ? "item_reference" : "message");
    return type === "message" ? { ...item, type, content: partsOf(item.content) } : { ...item, type };
  });
}

/** Clients of Chat Completions call a text part `text`. */
function partsOf(content: unknown): unknown[] {
  if (!Array.isArray(content)) return [{ type: "input_text", text: content }];
  return content.map((part) => (isJsonObject(part) && part.type === "text" ? { ...part, type: "input_text" } : part));
}

export function isReference(item: Item): boolean {
  return item.type === "item_reference";
}

/** Replaces each reference with the caller's stored item. One that names nothing is refused. */
export async function resolveReferences(items: Item[], storage: ResponseStorage): Promise<Item[]> {
  const ids = new Set(items.filter(isReference).map(({ id }) => String(id)));
  if (ids.size === 0) return items;
  const found = new Map((await storage.items([...ids])).map((item) => [item.id, item]));
  const used = new Set<unknown>();
  return items.flatMap((item, index) => {
    if (!isReference(item)) return item;
    const refusal = (fault: string) => badRequest(`input[${index}].id`, `Item with id '${item.id}' ${fault}.`);
    const stored = found.get(item.id);
    if (!stored) throw refusal("not found");
    // The AI SDK refers to a message once for each of its parts.
    const before = items[index - 1];
    if (before && isReference(before) && before.id === item.id) return [];
    // Repeats would let a small request stand for any amount of input.
    if (used.has(item.id)) throw refusal("is referred to more than once");
    used.add(item.id);
    return stored;
  });
}

/** The input as it is stored. Each item gets a new id, because storage refuses one that it already holds. */
export function storedInput(items: Item[], responseId: string, newItemId: (type: string) => string): Item[] {
  return items
    .filter(({ type }) => isItemType(type))
    .map((item) => ({
      ...item,
      ...(HAS_STATUS.test(item.type) && { status: "completed" }),
      id: newItemId(item.type),
      response_id: responseId,
    }));
}
