// A streaming caller for each protocol. Each gives the same `Reply`, so that one table serves all three.
import { randomUUID } from "node:crypto";
import { vi } from "vitest";
import { A2AReader } from "../../src/client/a2a.js";
import { InvocationsReader } from "../../src/client/invocations.js";
import { ResponsesReader } from "../../src/client/responses.js";
import { contentOf, eventsOf, isStream } from "../../src/client/stream.js";
import { post } from "../agent/callers.js";
import { userMessage, wireClient } from "../support/a2a.js";
import { request } from "../support/request.js";

const base64 = (text) => Buffer.from(text).toString("base64");

/** Each has its `Reader`, `send(url, text, { after, files, key, headers, cancelable })` and `cancel`. */
const WIRES = {
  invocations: {
    Reader: InvocationsReader,
    send(url, text, { after, files, key, headers }) {
      const form = new FormData();
      form.append("input", text);
      for (const { name, type, content } of files) form.append("file", new Blob([content], { type }), name);
      return request(`${url}/invocations?agent_session_id=${after?.session ?? key}`, {
        method: "POST",
        body: files.length > 0 ? form : text,
        headers: {
          ...headers,
          accept: "text/event-stream",
          "x-client-idempotency-key": key,
          "x-agent-invocation-id": key,
        },
      });
    },
    cancel: (url, id, headers) => post(`${url}/invocations/${id}/cancel`, {}, { headers }),
  },
  responses: {
    Reader: ResponsesReader,
    send(url, text, { after, files, key, headers, cancelable }) {
      const parts = files.map(({ name, type, content }) => {
        const data = `data:${type};base64,${base64(content)}`;
        return type.startsWith("image/")
          ? { type: "input_image", image_url: data }
          : { type: "input_file", filename: name, file_data: data };
      });
      const input = [{ role: "user", content: [{ type: "input_text", text }, ...parts] }];
      const body = { input, stream: true, background: cancelable, previous_response_id: after?.taskId };
      return post(`${url}/responses`, body, { headers: { ...headers, "x-client-idempotency-key": key } });
    },
    cancel: (url, id, headers) => post(`${url}/responses/${id}/cancel`, {}, { headers }),
  },
  a2a: {
    Reader: A2AReader,
    send(url, text, { after, files, key, headers }) {
      const raw = files.map(({ name, type, content }) => ({ raw: base64(content), mediaType: type, filename: name }));
      const ids = { messageId: key, contextId: after?.contextId, taskId: after?.question && after.taskId };
      const message = userMessage("", { parts: [{ text }, ...raw], ...ids });
      return wireClient(url, headers).post("SendStreamingMessage", { message });
    },
    cancel: (url, id, headers) => wireClient(url, headers).cancel(id),
  },
};

export const PROTOCOLS = Object.keys(WIRES);

/**
 * Gives `send(text, { after, files, key, cancelWhen })`, where `after` is an earlier reply, `key` a retry key and
 * `cancelWhen` a promise. A reply also has `text`, `tools`, its text's `pieces`, and all that was on the `wire`.
 */
export function callerOf(protocol, url, headers) {
  const wire = WIRES[protocol];
  return async (text, { after, files = [], key = randomUUID(), cancelWhen } = {}) => {
    const pieces = [];
    const reader = new wire.Reader((event) => event.type === "text" && pieces.push(event.text));
    const { reply } = reader;
    if (protocol === "invocations") reply.taskId = key;
    const cancel = () => wire.cancel(url, reply.taskId, headers);
    void cancelWhen?.then(() => vi.waitUntil(() => reply.taskId)).then(cancel);
    const response = await wire.send(url, text, { after, files, key, headers, cancelable: cancelWhen !== undefined });
    let seen = "";
    if (!isStream(response)) {
      seen = await response.text();
      if (protocol !== "invocations") throw new Error(`${response.status} ${seen}`);
      reader.readBody(contentOf(seen), response.status, response.headers);
    } else {
      for await (const event of eventsOf(response)) {
        seen += event.text;
        if (protocol === "a2a") reader.read(event.body.result);
        else reader.readEvent(event);
      }
    }
    const ofType = (type) => reply.parts.filter((part) => part.type === type);
    const said = ofType("text").map((part) => part.text);
    const session = response.headers.get("x-agent-session-id");
    return { ...reply, session, text: said.join(""), tools: ofType("tool"), pieces, wire: seen };
  };
}
