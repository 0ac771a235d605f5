import { rpcErrorIn, tasksIn } from "../../../client/a2a.js";
import { isRunning } from "../../../client/reply.js";
import { objectIn, valueAt } from "../../../host/fields.js";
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
  const error = rpcErrorIn(message);
  if (error) record.problem = shorten(`${error.code} ${error.message}`, 300);
  const result = valueAt(message, ["result"]);
  if (valueAt(result, ["message"])) call.isAnswered = true;
  for (const task of tasksIn(result)) {
    const [id, state] = [shorten(task.id, ID_LENGTH), taskState(task.state)];
    const contextId = task.contextId && shorten(task.contextId, ID_LENGTH);
    call.isAnswered = !isRunning(task.state);
    if (isTurn && (state === "failed" || state === "rejected")) record.problem = `The task ended as ${state}.`;
    const place = { agent: platform.settings.name, sessionId: record.sessionId, callId: record.id };
    platform.journal.noteTask({ id, contextId, user, state, ...place, updatedAt: Date.now() }, isTurn);
  }
}
