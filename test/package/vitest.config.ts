import { defineConfig } from "vitest/config";

// These tests install from the npm registry, so `npm test` leaves them out.
export default defineConfig({
  test: {
    include: ["test/package/*.test.ts"],
    setupFiles: ["test/support/environment.ts"],
    fileParallelism: false,
    testTimeout: 900_000,
    hookTimeout: 900_000,
    expect: { poll: { timeout: 60_000, interval: 50 } },
  },
});
