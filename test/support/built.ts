import { resolve } from "node:path";
import { buildSync } from "esbuild";

const done = new Set();

/** Bundles a TypeScript program once, and gives the bundle's path. Through tsx, each start would take seconds. */
export function built(path) {
  // Inside the checkout, a bundle can import the package by name. Each worker writes its own.
  const outfile = resolve(".built", process.env.VITEST_POOL_ID, path.replace(/\.ts$/, ".js"));
  if (!done.has(path)) {
    const external = ["foundry-agent-host", "@a2a-js/sdk"];
    buildSync({ entryPoints: [path], outfile, bundle: true, platform: "node", format: "esm", external });
    done.add(path);
  }
  return outfile;
}
