import { spawnSync } from "node:child_process";

/** Runs the TypeScript compiler, and ends this process if it finds a fault. */
export function tsc(...args) {
  const { status } = spawnSync(process.execPath, ["node_modules/typescript/bin/tsc", ...args], { stdio: "inherit" });
  if (status !== 0) process.exit(status ?? 1);
}
