import { createHost } from "foundry-agent-host";
import { pino } from "pino";
import { onTestFinished } from "vitest";

/** A credential that never leaves the process. */
export const testCredential = {
  getToken: async () => ({ token: "test-token", expiresOnTimestamp: Date.now() + 3_600_000 }),
};

/** Starts a host in this process on a free port, and closes it after the test. `logs` fills with its log records. */
export async function startHost(options) {
  const logs = [];
  const logger = pino({ level: "debug", base: null }, { write: (line) => logs.push(JSON.parse(line)) });
  const host = createHost({
    protocols: [],
    port: 0,
    hostname: "127.0.0.1",
    credential: testCredential,
    logger,
    ...options,
    limits: { shutdownSeconds: 0.2, ...options.limits },
  });
  onTestFinished(() => host.close());
  const { url, port } = await host.listen();
  return { host, url, port, logs };
}

/** A protocol with the one route `POST /test`. */
export function serving(handle, more = {}) {
  return { name: "test", mount: () => ({ routes: [{ method: "POST", path: "/test", handle }], ...more }) };
}
