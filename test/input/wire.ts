import { randomUUID } from "node:crypto";
import { request } from "../support/request.ts";

const A2A_HEADERS = { "content-type": "application/json", "a2a-version": "1.0" };

/** An A2A request whose parts are given as JSON text, so that they can hold what `JSON.stringify` would change. */
export function rpcWith(parts) {
  const message = `{"messageId":"${randomUUID()}","role":"ROLE_USER","parts":[${parts}]}`;
  return `{"jsonrpc":"2.0","id":1,"method":"SendMessage","params":{"message":${message}}}`;
}

/** For each protocol, the body that sends a text. */
export const BODIES = {
  invocations: (text) => text,
  responses: (text) => JSON.stringify({ input: text }),
  a2a: (text) => rpcWith(JSON.stringify({ text })),
};
export const PROTOCOLS = Object.keys(BODIES);

/** Posts a body as it is. `said` is the whole reply as text. */
export async function send(url, protocol, body, headers = {}) {
  const response = await request(`${url}/${protocol}`, {
    method: "POST",
    body,
    headers: { ...A2A_HEADERS, ...headers },
  });
  return { status: response.status, headers: response.headers, said: await response.text() };
}
