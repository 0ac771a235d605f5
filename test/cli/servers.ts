import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { startEmulator } from "foundry-agent-host/emulator";
import { onTestFinished } from "vitest";
import { built } from "../support/built.ts";

/** A loopback server. `answer` returns `[status, body, headers]`, and `seen` fills with the requests. */
export async function startServer(answer) {
  const seen = [];
  const server = createServer(async (incoming, response) => {
    const request = {
      method: incoming.method,
      url: incoming.url,
      headers: incoming.headers,
      body: await text(incoming),
    };
    seen.push(request);
    const [status, body = {}, headers] = await answer(request);
    response.writeHead(status, headers).end(typeof body === "string" ? body : JSON.stringify(body));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}`, seen };
}

export function cardFor(url, streaming = false) {
  const supportedInterfaces = [{ url, protocolBinding: "JSONRPC", protocolVersion: "1.0" }];
  return { name: "mock", supportedInterfaces, capabilities: { streaming } };
}

export async function startFoundry(options) {
  const emulator = await startEmulator({
    command: [process.execPath, built("test/cli/fixtures/agent.mjs")],
    ...options,
    // No test here reads spans, and exporting them is a third of what a sandbox costs.
    env: { OTEL_SDK_DISABLED: "true", ...options?.env },
  });
  onTestFinished(() => emulator.close());
  return emulator;
}
