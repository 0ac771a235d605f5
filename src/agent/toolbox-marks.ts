// A toolbox marks the tools that need approval in its list, but runs them regardless. So the marks are enforced here.
import { randomUUID } from "node:crypto";
import { currentScope } from "../host/context.js";
import { jsonIn, listAt, textAt, valueAt } from "../host/fields.js";
import { currentGuard } from "./approvals.js";
import { currentReplay } from "./replay.js";

/** Sends a JSON-RPC message to the toolbox, and gives the messages of its reply. */
type Post = (message: object) => Promise<unknown[]>;

/** With tool search, this one tool calls all the others, whose marks are then not listed. So it counts as marked. */
const SEARCHED_TOOL_CALL = "call_tool";

/** For each toolbox's URL, whether each tool that it has listed is marked. A mark stays for the process's life. */
const marksByToolbox = new Map<string, Map<string, boolean>>();

/**
 * Whether a toolbox has listed a tool of this name to this process with `require_approval: always`. It serves MCP
 * clients that drop a tool's `_meta`, as LangChain's does.
 */
export function toolboxRequiresApproval(toolName: string): boolean {
  return [...marksByToolbox.values()].some((marks) => marks.get(toolName));
}

/** Takes note of the tools in any reply of a toolbox. */
export function noteMarks(url: string, json: string): void {
  // Spares large results a second parse.
  if (!json.includes('"tools"')) return;
  const marks = marksOf(url);
  for (const tool of listAt(jsonIn(json), "result", "tools")) {
    const name = textAt(tool, "name") ?? "";
    const mark = textAt(tool, "_meta", "tool_configuration", "require_approval");
    const isMarked = name === SEARCHED_TOOL_CALL ? mark !== "never" : mark === "always";
    if (!marks.get(name)) marks.set(name, isMarked);
  }
}

/** Throws if a request calls a marked tool that the guard does not allow. With no guard it does nothing. */
export async function checkCalls(url: string, readBody: () => Promise<string>, post: Post): Promise<void> {
  const isApproved = currentGuard(currentReplay()?.approvals);
  if (!isApproved) return;
  const marks = marksOf(url);
  for (const message of [jsonIn(await readBody())].flat()) {
    if (textAt(message, "method") !== "tools/call") continue;
    const name = textAt(message, "params", "name") ?? "";
    // Code can call a tool by its name without ever listing it.
    if (!marks.has(name)) await listTools(post);
    if (!marks.get(name) || isApproved({ name, input: valueAt(message, ["params", "arguments"]) ?? {} }) === true)
      continue;
    const refusal = `${name} needs approval, which this call does not have.`;
    currentScope().log.warn(
      `${refusal} Call approve({ name, input }) first, or give the tool to an adapter's agent itself.`,
    );
    throw new Error(refusal);
  }
}

async function listTools(post: Post): Promise<void> {
  let cursor: string | undefined;
  do {
    const replies = await post({ jsonrpc: "2.0", id: randomUUID(), method: "tools/list", params: { cursor } });
    const list = replies.find((reply) => valueAt(reply, ["result", "tools"]));
    if (!list) throw new Error("The toolbox did not list its tools, so it is not known which need approval.");
    cursor = textAt(list, "result", "nextCursor");
  } while (cursor);
}

function marksOf(url: string): Map<string, boolean> {
  const marks = marksByToolbox.get(url) ?? new Map<string, boolean>();
  marksByToolbox.set(url, marks);
  return marks;
}
