// One user's calls, for the program that writes the fixtures and for the tests that open them.
import { randomUUID } from "node:crypto";

const CSV = "a,b\n1,é";
const BASE64 = Buffer.from(CSV).toString("base64");
/** How the agent's result shows the file. */
export const FILE_TEXT = `data.csv=${CSV}`;

/**
 * Each way to converse takes a text and `{ after, file, background }`, where `after` is an earlier reply, and gives
 * `{ text, body }`. `text` is the result or the question.
 */
export function callerOf(url, headers) {
  async function request(path, body) {
    const post = { method: "POST", body: JSON.stringify(body) };
    const allHeaders = { "content-type": "application/json", "a2a-version": "1.0", ...headers };
    return (await fetch(url + path, { ...(body && post), headers: allHeaders })).json();
  }

  async function rpc(method, params) {
    const { result, error } = await request("/a2a", { jsonrpc: "2.0", id: 1, method, params });
    return result ?? { error };
  }

  async function a2a(text, { after, file, background } = {}) {
    const parts = [{ text }, ...(file ? [{ raw: BASE64, mediaType: "text/csv", filename: "data.csv" }] : [])];
    const taskId = after?.body.status.state === "TASK_STATE_INPUT_REQUIRED" ? after.body.id : undefined;
    const message = { messageId: randomUUID(), role: "ROLE_USER", parts, contextId: after?.body.contextId, taskId };
    const { task, error } = await rpc("SendMessage", { message, configuration: { returnImmediately: background } });
    const said = task?.status.state === "TASK_STATE_COMPLETED" ? task.artifacts[0] : task?.status.message;
    return { text: said?.parts.map((part) => part.text).join(""), body: task ?? error };
  }

  async function respond(text, link, { file, background }) {
    const attached = { type: "input_file", filename: "data.csv", file_data: `data:text/csv;base64,${BASE64}` };
    const content = [{ type: "input_text", text }, ...(file ? [attached] : [])];
    const body = await request("/responses", { input: [{ role: "user", content }], background, ...link });
    return { text: body.output?.at(-1)?.content[0].text, body };
  }

  async function invoke(text, session, { file }) {
    const form = new FormData();
    form.append("input", text);
    form.append("file", new Blob([CSV], { type: "text/csv" }), "data.csv");
    const query = session ? `?agent_session_id=${session}` : "";
    const reply = await fetch(`${url}/invocations${query}`, { method: "POST", headers, body: file ? form : text });
    const body = await reply.json();
    return { text: typeof body === "string" ? body : body.question, body, session };
  }

  return {
    request,
    rpc,
    a2a,
    chain: (text, options = {}) => respond(text, { previous_response_id: options.after?.body.id }, options),
    conversation: (text, options = {}) =>
      respond(text, { conversation: options.after?.body.conversation.id ?? randomUUID() }, options),
    session: (text, options = {}) => invoke(text, options.after?.session ?? randomUUID(), options),
    /** Names no session, so the call is in the sandbox's own. */
    sandbox: (text, options = {}) => invoke(text, undefined, options),
  };
}
