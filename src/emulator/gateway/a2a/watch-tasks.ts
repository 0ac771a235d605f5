import { listAt, objectIn, textAt, valueAt } from "../../../host/fields.js";
import { mediaType } from "../../../host/http/headers.js";
import { taskState } from "../../../inspector/view.js";
import { Lines } from "../../lines.js";
import { shorten } from "../../recent.js";
import type { Call } from "../call.js";
import type { Reply } from "../reply.js";

/** A longer event or reply passes unread. */
const READ_LENGTH = 4 * 1024 * 1024;
const ID_LENGTH = 256;

/** Passes an A2A reply on unchanged, and tells the journal of the tasks and the errors in it. */
export function watchTasks(call: Call, reply: Reply, isTurn: boolean): Reply {
  const isStream = mediaType(reply.headers["content-type"]) === "text/event-stream";
  const lines = new Lines(READ_LENGTH, (line) => {
    if (!isStream || line.startsWith("data:")) note(call, objectIn(line.replace(/^data:/, "")), isTurn);
  });
  async function* watched(): AsyncGenerator<Buffer> {
    for await (const chunk of reply.body) {
      // Outside a stream the whole body is one message, and JSON means the same without its line breaks.
      lines.write(isStream ? chunk : Buffer.from(chunk.toString("latin1").replaceAll("\n", " "), "latin1"));
      yield chunk;
    }
    lines.flush();
  }
  return { ...reply, body: watched() };
}

function note(call: Call, message: unknown, isTurn: boolean): void {
  const { record, platform, user } = call;
  const code = valueAt(message, ["error", "code"]);
  if (typeof code === "number") record.problem = shorten(`${code} ${textAt(message, "error", "message") ?? ""}`, 300);
  const result = valueAt(message, ["result"]);
  if (valueAt(result, ["message"])) call.isAnswered = true;
  const candidates = [result, valueAt(result, ["task"]), valueAt(result, ["statusUpdate"]), ...listAt(result, "tasks")];
  for (const task of candidates) {
    const text = (...path: string[]) => shorten(textAt(task, ...path) ?? "", ID_LENGTH) || undefined;
    const id = text("taskId") ?? text("id");
    const state = taskState(text("status", "state") ?? "");
    if (!id || !state) continue;
    call.isAnswered = state !== "submitted" && state !== "working";
    if (isTurn && (state === "failed" || state === "rejected")) record.problem = `The task ended as ${state}.`;
    const place = { agent: platform.settings.name, sessionId: record.sessionId, callId: record.id };
    platform.journal.noteTask(
      { id, contextId: text("contextId"), user, state, ...place, updatedAt: Date.now() },
      isTurn,
    );
  }
}
