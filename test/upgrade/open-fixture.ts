import { readFileSync } from "node:fs";
import * as root from "foundry-agent-host";
import * as a2a from "foundry-agent-host/a2a";
import * as invocations from "foundry-agent-host/invocations";
import * as responses from "foundry-agent-host/responses";
import { expect, vi } from "vitest";
import { folderWith } from "../support/folder.ts";
import { startHost } from "../support/host.ts";
import { startServices } from "../support/services.ts";
import { callerOf } from "./caller.mjs";
import { programs } from "./programs.mjs";

const HOUR = 3_600_000;

/**
 * Puts what a release stored back in place, as if that was an hour ago, and starts today's host on it.
 * `stored[way][name]` is a reply that the release gave to `ann`. `start()` adds a host on the same storage.
 * Hosted, `first` can use today's host before the release's writes.
 */
export async function openFixture(program, place, first) {
  const text = readFileSync(new URL(`fixtures/0.1.0-${program}-${place}.json`, import.meta.url), "utf8");
  const { replies, files, writes } = JSON.parse(movedTo(Date.now() - HOUR, text));
  vi.stubEnv("AGENTSERVER_STATE_ROOT", folderWith(Object.fromEntries(files.map(({ path, text }) => [path, text]))));
  vi.stubEnv("FOUNDRY_AGENT_NAME", "test-agent");
  vi.stubEnv("FOUNDRY_AGENT_SESSION_ID", "sandbox-session");

  const services = place === "hosted" ? await startServices() : undefined;
  const acted = [];
  async function start() {
    const protocols = programs[program]({ ...root, ...a2a, ...invocations, ...responses }, { acted });
    const { url } = await startHost({ protocols });
    const as = (user) => callerOf(url, services?.as(user) ?? { "x-agent-user-id": user });
    return { ann: as("ann"), bob: as("bob") };
  }
  const stored = {};
  for (const reply of replies) stored[reply.way] = { ...stored[reply.way], [reply.name]: reply };
  const opened = { ...(await start()), start, stored, acted };
  await first?.(opened);

  services?.clock.advance(-HOUR / 1000);
  for (const { method, path, body } of writes) {
    const { status } = await services.request(method, path, { user: "ann", body });
    expect(first && path === "state_stores" ? [201, 409] : [201]).toContain(status);
  }
  services?.clock.advance(HOUR / 1000);
  return opened;
}

/** Moves a fixture's times, so that neither items nor leases depend on today's date. A task's own timestamp stays. */
function movedTo(time, text) {
  const { writtenAt } = JSON.parse(text);
  const shift = Math.round((time - writtenAt) / 1000) * 1000;
  const move = (at) => (at > writtenAt - HOUR && at < writtenAt + 366 * 24 * HOUR ? at + shift : at);
  return text
    .replace(/\b(0*)(\d{13})\b/g, (_, zeros, at) => zeros + String(move(Number(at))).padStart(13, "0"))
    .replace(/(?<=":)\d{10}\b/g, (seconds) => String(move(seconds * 1000) / 1000));
}
