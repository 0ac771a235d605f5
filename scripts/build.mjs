import { chmodSync, rmSync } from "node:fs";
import { buildInspector } from "./build-inspector.mjs";
import { tsc } from "./tsc.mjs";

rmSync("dist", { recursive: true, force: true });
tsc();
buildInspector();
chmodSync("dist/cli/main.js", 0o755);
