import type { ResponseStorage } from "../stores/storage.js";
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
    if (type !== "message" || typeof item.content !== "string") return { ...item, type };
    return { ...item, type, content: [{ type: "input_text", text: item.content }] };
  });
}

export function isReference(item: Item): boolean {
  return item.type === "item_reference";
}

/** Replaces the first reference to each of the caller's stored items with that item, and drops the other references. */
export async function resolveReferences(items: Item[], storage: ResponseStorage): Promise<Item[]> {
  const ids = new Set(items.filter(isReference).map(({ id }) => String(id)));
  if (ids.size === 0) return items;
  const found = new Map((await storage.items([...ids])).map((item) => [item.id, item]));
  return items.flatMap((item) => {
    if (!isReference(item)) return item;
    // Repeats would let a small request stand for any amount of input.
    const stored = found.get(item.id);
    found.delete(item.id);
    return stored ?? [];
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
