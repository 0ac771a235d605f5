import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";

/** A loopback server that records its requests. `answer(response, count)` replies; by default with `{}`. */
export async function startRecorder(answer = (response) => response.end("{}")) {
  const received = [];
  const server = createServer(async (request, response) => {
    received.push({ method: request.method, url: request.url, headers: request.headers, body: await text(request) });
    answer(response.setHeader("content-type", "application/json"), received.length);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return { origin: `http://127.0.0.1:${server.address().port}`, received };
}

/** Gives `token-1`, `token-2` and so on, each valid for the next of `lifetimes` (in seconds), then for an hour. */
export function countingCredential(...lifetimes) {
  const scopes = [];
  async function getToken(scope) {
    const seconds = lifetimes[scopes.length] ?? 3600;
    scopes.push(scope);
    if (seconds instanceof Error) throw seconds;
    return { token: `token-${scopes.length}`, expiresOnTimestamp: Date.now() + seconds * 1000 };
  }
  return { getToken, scopes };
}
