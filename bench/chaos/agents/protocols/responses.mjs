// Responses: a response is one turn. An answer names the response that asked, or only the conversation.

const STATES = { queued: "running", in_progress: "running", cancelled: "canceled" };
/** A stream says with these that its response could not be stored. That is no outcome. */
const UNSTORED = ["storage_error", "STORAGE_UNAVAILABLE"];

export const responses = {
  send({ text, key, way, thread, user, question, isNamed }) {
    // Foundry gives each conversation to one user.
    const link = isNamed ? { previous_response_id: question.id } : { conversation: `${thread}-of-${user}` };
    const approval = {
      type: "mcp_approval_response",
      approval_request_id: question?.approvalId,
      approve: text === "yes",
    };
    const input = isNamed && question.approvalId ? [approval] : text;
    const body = { input, ...link, stream: way.includes("stream"), background: way.includes("background") };
    return { method: "POST", path: "/responses", headers: key && { "idempotency-key": key }, body };
  },
  read: (id) => ({ method: "GET", path: `/responses/${id}` }),
  follow: (id) => ({ method: "GET", path: `/responses/${id}?stream=true` }),
  cancel: (id) => ({ method: "POST", path: `/responses/${id}/cancel` }),
  delete: (id) => ({ method: "DELETE", path: `/responses/${id}` }),

  /** What a client knows after a reply or event, given what it knew before. */
  fold(known, { status, event, data }) {
    if (status === 404) return { problem: "missing" };
    if (status !== 200 || event === "error") {
      return { ...known, problem: status < 429 && !event ? "refused" : "unavailable", code: data.error.code };
    }
    if (data.deleted) return { id: data.id, state: "deleted" };
    if (event === "response.output_text.delta") return { ...known, text: known.text + data.delta };
    if (event && !data.response) return known;
    const { id, status: wire, output, metadata, error, background } = data.response ?? data;
    if (UNSTORED.includes(error?.code)) return { problem: "unavailable", code: error.code };
    const texts = output.flatMap(({ content = [] }) => content.map(({ text }) => text));
    if (metadata.status === "input_required") {
      const approvalId = output.find(({ type }) => type === "mcp_approval_request")?.id;
      return { id, state: "paused", question: texts.at(-1), questionId: metadata.questionId, approvalId };
    }
    const state = STATES[wire] ?? wire;
    // A follower has only the deltas to go by, so they are what counts as its view of a completed response.
    const text = event && state === "completed" ? known.text : texts.join("");
    // A foreground response cannot be read until it ends.
    return { id, state, text, code: error?.code, isHidden: state === "running" && !background };
  },
};
