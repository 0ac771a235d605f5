import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";
import { BaseSequencer } from "vitest/node";

// Tests import the package by name, so they run the build in dist/, as users and child processes do.
export const settings = {
  globalSetup: ["test/support/built-folder.ts"],
  setupFiles: ["test/support/environment.ts"],
  server: { deps: { external: [/\/dist\//] } },
  // Where extra certificates are set, parsing them triples the time that Node takes to start.
  env: { NODE_EXTRA_CA_CERTS: "" },
  unstubEnvs: true,
  chaiConfig: { truncateThreshold: 400 },
  testTimeout: 60_000,
  hookTimeout: 60_000,
  expect: { poll: { timeout: 20_000, interval: 20 } },
};

/** These change what lasts for a process's life: telemetry's providers, a framework's settings, a toolbox's marks. */
const ISOLATED = ["test/{telemetry,frameworks}/**/*.test.ts", "test/**/{telemetry,toolbox}.test.ts"];

/** Vitest guesses a file's time from its size, and these take long for theirs. Started last, they leave cores idle. */
const LONG = /test\/(durable|cli|examples|sandboxes)\/|memory|crashes/;

class LongFirst extends BaseSequencer {
  async sort(files) {
    // Isolated files stay together, because each would end a shared process to take its place.
    const rank = ({ project, moduleId }) => (project.name === "isolated" ? 0 : LONG.test(moduleId) ? 1 : 2);
    return (await super.sort(files)).toSorted((a, b) => rank(a) - rank(b));
  }
}

export default defineConfig({
  test: {
    // Many tests wait on sockets and child processes, so there are more workers than cores.
    maxWorkers: 2 * availableParallelism() + 1,
    sequence: { sequencer: LongFirst },
    projects: [
      { test: { ...settings, name: "isolated", include: ISOLATED } },
      {
        test: {
          ...settings,
          name: "shared",
          include: ["{src,test}/**/*.test.ts"],
          exclude: [...ISOLATED, "test/package/**"],
          isolate: false,
        },
      },
    ],
  },
});
