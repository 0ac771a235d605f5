// Invocations: any invocation id of a run names all of it, and the session is the conversation.

const STATES = { in_progress: "running", input_required: "paused", cancelled: "canceled" };
/** The codes of a run's end. Any other is about the call alone. */
const ENDS = { CANCELED: "canceled", PLANNED: "failed", WORKER_LOST: "failed", ALREADY_PAUSED: "failed" };
const UNAVAILABLE = ["INTERNAL_ERROR", "STORAGE_UNAVAILABLE"];
const EVENTS = { accept: "text/event-stream" };

export const invocations = {
  send({ text, key, way, thread, question, isNamed }) {
    const headers = {
      ...(way === "stream" && EVENTS),
      ...(way === "background" && { "x-client-background": "true" }),
      ...(key && { "x-client-idempotency-key": key }),
      ...(isNamed && { "x-client-question-id": question.questionId }),
    };
    return { method: "POST", path: `/invocations?agent_session_id=${thread}`, headers, body: text };
  },
  read: (id) => ({ method: "GET", path: `/invocations/${id}` }),
  follow: (id) => ({ method: "GET", path: `/invocations/${id}`, headers: EVENTS }),
  cancel: (id) => ({ method: "POST", path: `/invocations/${id}/cancel` }),

  /** What a client knows after a reply or event, given what it knew before. */
  fold(known, { status, headers, event, data }) {
    const id = headers["x-agent-invocation-id"];
    const { errorCode: code } = data;
    if (status === 404) return { problem: "missing" };
    if (ENDS[code]) return { id, state: ENDS[code], code: code === "CANCELED" ? undefined : code };
    if (code) return { ...known, problem: UNAVAILABLE.includes(code) ? "unavailable" : "refused", code };
    if (event === "delta") return { id, state: "running", text: (known.text ?? "") + data };
    if (event === "reset") return { id, state: "running", text: "" };
    if (event === "done") return known.state === "paused" ? known : { ...known, state: "completed" };
    if (typeof data === "string") return { id, state: "completed", text: data };
    const { result: text, question, questionId, error } = data;
    return { id, state: STATES[data.status] ?? data.status, text, question, questionId, code: error?.errorCode };
  },
};
