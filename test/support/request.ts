import { once } from "node:events";
import http from "node:http";
import { Readable } from "node:stream";
import { json, text } from "node:stream/consumers";

/** A cheaper `fetch` for the clients that tests share, which send most requests. Aborts and forms go to the real one. */
export async function request(url, init = {}) {
  const { method, headers, body, signal } = init;
  if (signal || body instanceof FormData) return fetch(url, init);
  // With a string as the body, the headers would leave as UTF-8 too.
  const [reply] = await once(http.request(url, { method, headers }).end(body && Buffer.from(body)), "response");
  return {
    status: reply.statusCode,
    ok: reply.statusCode < 300,
    headers: { get: (name) => reply.headers[name] ?? null },
    text: () => text(reply),
    json: () => json(reply),
    get body() {
      return Readable.toWeb(reply);
    },
  };
}
