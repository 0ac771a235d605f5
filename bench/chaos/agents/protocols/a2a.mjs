// A2A: a task is a run. An answer names its task, and with `questionId` its question too.

const STATES = { SUBMITTED: "running", WORKING: "running", INPUT_REQUIRED: "paused" };
const PROBLEMS = { "-32001": "missing", "-32603": "unavailable" };

const rpc = (method, params) => ({
  method: "POST",
  path: "/a2a",
  headers: { "a2a-version": "1.0" },
  body: { jsonrpc: "2.0", id: 1, method, params },
});

export const a2a = {
  send({ text, id: messageId, way, thread: contextId, question, isNamed }) {
    const metadata = isNamed ? { questionId: question.questionId } : undefined;
    const ids = question ? { taskId: question.id, metadata } : { contextId };
    const message = { messageId, role: "ROLE_USER", parts: [{ text }], ...ids };
    const configuration = { returnImmediately: way === "background" };
    return rpc(way === "stream" ? "SendStreamingMessage" : "SendMessage", { message, configuration });
  },
  read: (id) => rpc("GetTask", { id }),
  follow: (id) => rpc("SubscribeToTask", { id }),
  cancel: (id) => rpc("CancelTask", { id }),

  /** What a client knows after a reply or event, given what it knew before. */
  fold(known, { status: httpStatus, data: { result, error } }) {
    if (!result) {
      const problem = httpStatus >= 429 ? "unavailable" : (PROBLEMS[error.code] ?? "refused");
      return { ...known, problem, code: /^[A-Z_]+(?=:)/.exec(error.message)?.[0] ?? error.code };
    }
    const { statusUpdate, artifactUpdate, task = result } = result;
    if (statusUpdate) return { ...known, ...statusIn(statusUpdate) };
    if (!artifactUpdate) return { id: task.id, text: textIn(task.artifacts?.[0]), ...statusIn(task) };
    return { ...known, text: (artifactUpdate.append ? known.text : "") + textIn(artifactUpdate.artifact) };
  },
};

function statusIn({ status: { state: wire, message } }) {
  const name = wire.replace("TASK_STATE_", "");
  const state = STATES[name] ?? name.toLowerCase();
  if (state === "paused") return { state, question: textIn(message), questionId: message.metadata.questionId };
  return { state, code: state === "failed" ? JSON.parse(textIn(message)).errorCode : undefined };
}

function textIn({ parts = [] } = {}) {
  return parts.map(({ text }) => text).join("");
}
