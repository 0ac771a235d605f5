import http from "node:http";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";

/** A cheaper `fetch` for the clients that tests share, which send most requests. Aborts and forms go to the real one. */
export async function request(url, init = {}) {
  const { method, body, signal } = init;
  if (signal || body instanceof FormData) return fetch(url, init);
  const headers = { ...(typeof body === "string" && { "content-type": "text/plain;charset=UTF-8" }), ...init.headers };
  // With a string as the body, the headers would leave as UTF-8 too.
  const bytes = body && Buffer.from(body);
  const reply = await new Promise((resolve, reject) => {
    http.request(url, { method, headers }, resolve).on("error", reject).end(bytes);
  });
  let stream;
  let whole;
  const read = () => (whole ??= text(stream ?? reply));
  return {
    status: reply.statusCode,
    ok: reply.statusCode < 300,
    headers: { get: (name) => reply.headers[name] ?? null },
    text: read,
    json: () => read().then(JSON.parse),
    get body() {
      stream ??= Readable.toWeb(reply);
      return stream;
    },
  };
}
