import { chmodSync, rmSync } from "node:fs";
import { tsc } from "./tsc.mjs";

rmSync("dist", { recursive: true, force: true });
tsc();
chmodSync("dist/cli/main.js", 0o755);
