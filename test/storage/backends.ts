import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { onTestFinished, vi } from "vitest";
import { useDatabase } from "../postgres/database.ts";
import { startRequestRunner, startServices } from "../support/services.ts";

/** A hosted process. `as(user, work)` runs `work` in a request by that user. */
export async function onService(options) {
  const services = await startServices(options);
  const runner = await startRequestRunner();
  const as = (user, work) => runner.inRequest(services.as(user), work);
  return { ...runner, services, as, advance: (seconds) => services.clock.advance(seconds) };
}

/** A local process with a state folder of its own. */
export async function onFiles() {
  const root = join(process.env.AGENTSERVER_STATE_ROOT, randomUUID());
  vi.stubEnv("AGENTSERVER_STATE_ROOT", root);
  const runner = await startRequestRunner();
  const as = (user, work) => runner.inRequest({ "x-agent-user-id": user }, work);
  function advance(seconds) {
    const now = Date.now();
    vi.useFakeTimers({ toFake: ["Date"], now: now + seconds * 1000, shouldAdvanceTime: true });
    onTestFinished(() => vi.useRealTimers());
  }
  return { ...runner, root, as, advance };
}

/** A local process with a PostgreSQL schema of its own. */
export async function onPostgres() {
  const database = await useDatabase();
  const runner = await startRequestRunner();
  return { ...runner, ...database, as: (user, work) => runner.inRequest({ "x-agent-user-id": user }, work) };
}

export function keysOf(items) {
  return items.map(({ key }) => key);
}
