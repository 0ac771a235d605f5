// One way to call an agent on each protocol, so that a test can say the same to all three.
import { randomUUID } from "node:crypto";
import { defineAgent } from "foundry-agent-host";
import { a2a } from "foundry-agent-host/a2a";
import { invocations } from "foundry-agent-host/invocations";
import { responses } from "foundry-agent-host/responses";
import { userMessage, wireClient } from "../support/a2a.js";
import { startHost } from "../support/host.js";
import { request } from "../support/request.js";

/** Serves an agent on all three protocols. `records` fills with its audit records. */
export async function startAgent(definition, { audit, ...hostOptions } = {}) {
  const agent = defineAgent({ name: "test", description: "A test.", ...definition });
  const records = [];
  const options = { agent, audit: audit ?? ((record) => records.push(record)) };
  const protocols = [a2a(options), invocations(options), responses(options)];
  return { ...(await startHost({ protocols, ...hostOptions })), records };
}

export function post(url, body, { headers, signal } = {}) {
  const allHeaders = { "content-type": "application/json", ...headers };
  return request(url, { method: "POST", headers: allHeaders, body: JSON.stringify(body), signal });
}

const base64 = (text) => Buffer.from(text).toString("base64");

/**
 * Each takes a text or a list of text parts, and `{ after, file, headers, signal }`, where `after` is an earlier reply.
 * Each gives `{ outcome: { text | question | envelope | refusal }, conversationId, correlationId, raw }`.
 */
export const callers = {
  async invocations(url, texts, { after, file, headers, signal } = {}) {
    let body = [texts].flat().join("");
    if (file) {
      const form = new FormData();
      form.append("input", body);
      form.append("file", new Blob([file.content], { type: file.type }), file.name);
      body = form;
    }
    const query = after ? `?agent_session_id=${after.conversationId}` : "";
    const response = await request(`${url}/invocations${query}`, { method: "POST", body, headers, signal });
    const raw = await response.json();
    let outcome = { text: typeof raw === "string" ? raw : JSON.stringify(raw) };
    if (!response.ok) outcome = { envelope: raw };
    else if (raw?.status === "input_required") outcome = { question: raw.question };
    return {
      outcome,
      conversationId: response.headers.get("x-agent-session-id"),
      correlationId: response.headers.get("x-client-correlation-id"),
      raw: response,
    };
  },

  responses: (url, texts, options = {}) =>
    respond(url, texts, { previous_response_id: options.after?.raw.id }, options),

  conversation: (url, texts, options = {}) =>
    respond(url, texts, { conversation: options.after?.conversationId ?? randomUUID() }, options),

  async a2a(url, texts, { after, file, headers, signal } = {}) {
    const parts = [texts].flat().map((text) => ({ text }));
    if (file) parts.push({ raw: base64(file.content), mediaType: file.type, filename: file.name });
    const ids = { contextId: after?.conversationId, taskId: after?.outcome.question && after.raw.id };
    const message = userMessage("", { parts, ...ids });
    const { result, error } = await (await wireClient(url, headers).post("SendMessage", { message }, signal)).json();
    if (error) return { outcome: { refusal: error.code } };
    const { status, artifacts, contextId, metadata } = result.task;
    const said = status.message?.parts[0].text;
    let outcome = { question: said };
    if (status.state === "TASK_STATE_COMPLETED") outcome = { text: artifacts[0].parts[0].text };
    else if (status.state !== "TASK_STATE_INPUT_REQUIRED") outcome = { envelope: JSON.parse(said) };
    return { outcome, conversationId: contextId, correlationId: metadata.correlationId, raw: result.task };
  },
};

async function respond(url, texts, link, { file, ...options }) {
  const content = [texts].flat().map((text) => ({ type: "input_text", text }));
  if (file) {
    content.push({
      type: "input_file",
      filename: file.name,
      file_data: `data:${file.type};base64,${base64(file.content)}`,
    });
  }
  const response = await post(`${url}/responses`, { input: [{ role: "user", content }], ...link }, options);
  const raw = await response.json();
  if (!response.ok) return { outcome: { refusal: response.status } };
  const { status, conversationId, correlationId } = raw.metadata;
  const text = raw.output.map((item) => item.content?.[0].text ?? "").join("");
  let outcome = status === "input_required" ? { question: text } : { text };
  if (raw.status === "failed") outcome = { envelope: JSON.parse(text) };
  return { outcome, conversationId, correlationId, raw };
}

/** For `describe.each`. */
export const PROTOCOLS = ["invocations", "responses", "a2a"].map((name) => [name, callers[name]]);
export const WAYS_TO_CONVERSE = Object.entries(callers);
