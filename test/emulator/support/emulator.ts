import { execFileSync } from "node:child_process";
import { resolve } from "node:path";
import { startEmulator } from "foundry-agent-host/emulator";
import { onTestFinished } from "vitest";
import { userMessage } from "../../support/a2a.ts";
import { built } from "../../support/built.ts";

export const BARE_AGENT = [process.execPath, resolve("test/emulator/support/bare-agent.mjs")];

/** The options for an agent that is built on this package. */
export const DESK_AGENT = {
  command: [process.execPath, built("test/emulator/support/desk-agent.mjs")],
  env: { LOG_LEVEL: "info" },
};

/** Starts an emulator, by default for the bare agent, and closes it after the test. */
export async function emulate(options = {}) {
  const events = [];
  const emulator = await startEmulator({ command: BARE_AGENT, onEvent: (event) => events.push(event), ...options });
  onTestFinished(() => emulator.close());
  return { ...emulator, events, ...callerOf(emulator, "alice"), as: (user) => callerOf(emulator, user) };
}

/** Requests by one user. A path follows the agent's endpoint. */
export function callerOf({ endpoint }, user) {
  const send = (path, { body, headers, method = body === undefined ? "GET" : "POST", signal } = {}) =>
    fetch(new URL(path, `${endpoint}/`), {
      method,
      headers: { authorization: `Bearer ${user}`, "content-type": "application/json", ...headers },
      body: typeof body === "string" || body instanceof Uint8Array ? body : JSON.stringify(body),
      signal,
    });
  async function ask(path, init) {
    const response = await send(path, init);
    const text = await response.text();
    const { status, headers } = response;
    return { status, headers, session: headers.get("x-agent-session-id"), body: text && JSON.parse(text) };
  }
  const rpc = (method, params, headers = { "a2a-version": "1.0" }, query = "") =>
    ask(`protocols/a2a${query}`, { headers, body: { jsonrpc: "2.0", id: 7, method, params } });
  return {
    send,
    ask,
    rpc,
    invoke: (query = "", init = {}) => ask(`protocols/invocations?api-version=v1&${query}`, { body: {}, ...init }),
    respond: (body, headers) => ask("protocols/openai/responses?api-version=v1", { body, headers }),
    say: (text, more, headers) => rpc("SendMessage", { message: userMessage(text, more) }, headers),
  };
}

/** A process that has ended but has not been reaped counts as gone. */
export function isRunning(pid) {
  try {
    return !execFileSync("ps", ["-o", "stat=", "-p", String(pid)], { encoding: "utf8" }).startsWith("Z");
  } catch (error) {
    if (error.status === 1) return false;
    throw error;
  }
}
