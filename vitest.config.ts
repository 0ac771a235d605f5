import { statSync } from "node:fs";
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
  // Tests make much garbage, and with this a worker collects it less often.
  execArgv: ["--min-semi-space-size=32", "--max-semi-space-size=32"],
  unstubEnvs: true,
  chaiConfig: { truncateThreshold: 400 },
  testTimeout: 60_000,
  hookTimeout: 60_000,
  expect: { poll: { timeout: 20_000, interval: 50 } },
};

/**
 * Each of these has a process of its own. They set a tracer provider, which lasts for a process's life, or need
 * frameworks that nothing has used yet.
 */
const ISOLATED = ["test/telemetry/{a2a,turns}.test.ts", "test/frameworks/{spans,table}.test.ts"];

/** These share processes only with each other, because a framework's settings and a toolbox's marks last as well. */
const FRAMEWORKS = ["test/frameworks/**/*.test.ts", "test/agent/toolbox.test.ts"];

/** The files that start first. A process is used again only if the next file is of its project. */
const ORDER = [
  ({ project }) => project.name === "isolated",
  // The longest files keep the other workers busy, so that only two processes load the frameworks for their files.
  ({ moduleId }) => /cli\/(check-run|doctor)|durable\/emulator/.test(moduleId),
  ({ project }) => project.name === "frameworks",
  // These take long for their size. Started last, they leave cores idle.
  ({ moduleId }) => /test\/(durable|cli|examples|sandboxes)\/|memory|crashes|workers|late-writes/.test(moduleId),
  () => true,
];

class LongFirst extends BaseSequencer {
  // By size, because Vitest's own order by past times would run the files that only wait all at once.
  async sort(files) {
    const rank = (file) => ORDER.findIndex((matches) => matches(file));
    const size = ({ moduleId }) => statSync(moduleId).size;
    return files.toSorted((a, b) => rank(a) - rank(b) || size(b) - size(a));
  }
}

const project = (name, options) => ({ test: { ...settings, name, ...options } });

export default defineConfig({
  test: {
    // Many tests wait on sockets and child processes, so there are more workers than cores.
    maxWorkers: 2 * availableParallelism() + 2,
    sequence: { sequencer: LongFirst },
    projects: [
      project("isolated", { include: ISOLATED }),
      project("frameworks", { include: FRAMEWORKS, exclude: ISOLATED, isolate: false }),
      project("shared", {
        include: ["{src,test}/**/*.test.ts"],
        exclude: [...ISOLATED, ...FRAMEWORKS, "test/package/**"],
        isolate: false,
      }),
    ],
  },
});
