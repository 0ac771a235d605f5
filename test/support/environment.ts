// Runs before each test file. Tests must not depend on the developer's settings, touch their files or reach Azure.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, vi } from "vitest";

const SETTINGS =
  /^(FOUNDRY_|AGENTSERVER_|AZURE_|APPLICATIONINSIGHTS_|OTEL_|IDENTITY_|MSI_|LOG_|SSE_|DEFAULT_FETCH_|PORT$)/;
for (const name of Object.keys(process.env)) if (SETTINGS.test(name)) delete process.env[name];

const stateRoot = mkdtempSync(join(tmpdir(), "agent-host-test-"));
process.env.AGENTSERVER_STATE_ROOT = stateRoot;
process.env.LOG_LEVEL = "silent";

afterAll(() => {
  // The next file may run in this same process.
  vi.unstubAllEnvs().unstubAllGlobals().restoreAllMocks().useRealTimers();
  rmSync(stateRoot, { recursive: true, force: true });
});
