import type { HistoryEntry, HistoryOptions } from "../../../agent/context.js";
import { newestEntries } from "../../../agent/history.js";
import { isJsonObject } from "../../../host/json.js";
import { isOutlineNote } from "../stored-responses.js";
import type { Thread } from "../stores/storage.js";
import { withoutFileData } from "../stores/turns.js";
import { type Item, textOf } from "../wire/objects.js";

/** The name of the call pair that carries an agent's file, since the protocol has no item for one. */
export const ATTACH_FILE = "attach_file";

/** The output of a call that had no result when its response ended. */
export const UNFINISHED_CALL = "(This call did not finish in this turn.)";

/**
 * The history of a thread, followed by what the client sent along.
 *
 * @param outputOf Gives the whole output of a response that was too large for its record.
 */
export function history(
  thread: Thread,
  sentAlong: Item[],
  options: HistoryOptions,
  outputOf: (responseId: string) => Promise<Item[]>,
): Promise<HistoryEntry[]> {
  async function* turns(): AsyncGenerator<HistoryEntry[]> {
    yield entriesOf(sentAlong);
    for await (const { responseId, items } of thread.newestTurns(isAnswered)) {
      const isOutline = responseId !== undefined && isOutlineNote(items.at(-1));
      yield entriesOf(
        isOutline ? [...items.slice(0, -1), ...(await outputOf(responseId)).map(withoutFileData)] : items,
      );
    }
  }
  return newestEntries(turns(), options);
}

/** A turn that was canceled, or is still running, ends with what its caller sent. */
export function isAnswered(items: Item[]): boolean {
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

export function entriesOf(items: Item[]): HistoryEntry[] {
  return withoutFailures(items).flatMap((item): HistoryEntry | [] => {
    const { type, role, name, output } = item;
    const id = String(item.call_id);
    if (type === "function_call" && name !== ATTACH_FILE) {
      return { type: "tool_call", id, name: String(name), input: parsed(String(item.arguments)) };
    }
    if (type === "function_call_output" && output !== UNFINISHED_CALL) {
      // Text such as `42` could have been a string or a number, so only objects and lists are read as JSON.
      return {
        type: "tool_result",
        id,
        output: typeof output === "string" && /^[{[]/.test(output) ? parsed(output) : output,
      };
    }
    if (type === "mcp_approval_response") return { role: "user", content: item.approve ? "yes" : "no" };
    return role === "user" || role === "assistant" ? { role, content: textOf(item) } : [];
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
