import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";

// Tests import the package by name, so they run the build in dist/, as users and child processes do.
export default defineConfig({
  test: {
    include: ["src/**/*.test.ts", "test/**/*.test.ts"],
    exclude: ["test/package/**"],
    setupFiles: ["test/support/environment.ts"],
    server: { deps: { external: [/\/dist\//] } },
    // Most tests wait on sockets and child processes, so there are more workers than cores.
    maxWorkers: 2 * availableParallelism(),
    unstubEnvs: true,
    chaiConfig: { truncateThreshold: 400 },
    testTimeout: 60_000,
    hookTimeout: 60_000,
    expect: { poll: { timeout: 20_000, interval: 20 } },
  },
});
