import { isJsonObject } from "../../../host/json.js";
import { type Item, textOf } from "../wire/objects.js";
import type { Thread } from "./storage.js";

/** One entry of an agent's history. */
export type HistoryEntry =
  | { role: "user" | "assistant"; content: string }
  | { type: "tool_call"; id: string; name: string; input: unknown }
  | { type: "tool_result"; id: string; output: unknown };

/** The name of the call pair that carries an agent's file, since the protocol has no item for one. */
export const ATTACH_FILE = "attach_file";

/**
 * The newest `limit` messages of a thread and of what the client sent along after it, oldest first. With `tools`, the
 * calls and results among those messages come too, and do not count. It reads no more turns than it needs.
 */
export async function history(
  thread: Thread,
  sentAlong: Item[],
  { limit = Number.POSITIVE_INFINITY, tools = false }: { limit?: number | undefined; tools?: boolean | undefined } = {},
): Promise<HistoryEntry[]> {
  const newestFirst: HistoryEntry[] = [];
  let messages = 0;
  function take(items: Item[]): void {
    for (const entry of entriesOf(items).reverse()) {
      if (messages >= limit) return;
      if ("role" in entry) messages++;
      if ("role" in entry || tools) newestFirst.push(entry);
    }
  }
  take(sentAlong);
  if (messages < limit) {
    for await (const { items } of thread.newestTurns(isAnswered)) {
      take(items);
      if (messages >= limit) break;
    }
  }
  return withoutLoneResults(newestFirst.reverse());
}

/** A turn that was canceled, or is still running, ends with what its caller sent. */
function isAnswered(items: Item[]): boolean {
  const last = items.at(-1);
  if (!last || last.type === "mcp_approval_response") return false;
  return last.type !== "message" || (last.role === "assistant" && !isEnvelope(last));
}

function isEnvelope(item: Item): boolean {
  const text = item.role === "assistant" ? textOf(item) : "";
  const value = text.includes('"errorCode"') && parsed(text);
  return isJsonObject(value) && Object.keys(value).sort().join() === "correlationId,detail,errorCode";
}

/** A client that keeps the conversation itself sends failed turns along too. Each ends with its envelope. */
function withoutFailures(items: Item[]): Item[] {
  const kept: Item[] = [];
  let turnStart = 0;
  let lastRole: string | undefined;
  for (const item of items) {
    if (item.role === "user" && lastRole !== "user") turnStart = kept.length;
    lastRole = item.role ?? lastRole;
    if (isEnvelope(item)) kept.length = turnStart;
    else kept.push(item);
  }
  return kept;
}

function entriesOf(items: Item[]): HistoryEntry[] {
  return withoutFailures(items).flatMap((item): HistoryEntry | [] => {
    const { type, role, name, output } = item;
    const id = String(item.call_id);
    if (type === "function_call" && name !== ATTACH_FILE) {
      return { type: "tool_call", id, name: String(name), input: parsed(String(item.arguments)) };
    }
    if (type === "function_call_output") {
      // Text such as `42` could have been a string or a number, so only objects and lists are read as JSON.
      return {
        type: "tool_result",
        id,
        output: typeof output === "string" && /^[{[]/.test(output) ? parsed(output) : output,
      };
    }
    const content = textOf(item);
    return (role === "user" || role === "assistant") && content.trim() ? { role, content } : [];
  });
}

/** Models refuse a result without its call, which the limit may have cut off. A file's call is never there. */
function withoutLoneResults(entries: HistoryEntry[]): HistoryEntry[] {
  const calls = new Set<string>();
  return entries.filter((entry) => {
    if ("role" in entry) return true;
    if (entry.type === "tool_call") calls.add(entry.id);
    return calls.has(entry.id);
  });
}

/** The value of JSON text, or any other text as it is. */
function parsed(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}
