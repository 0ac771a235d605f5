import { chmodSync, rmSync } from "node:fs";
import { buildInspector } from "./build-inspector.mjs";
import { bundle } from "./bundle.mjs";
import { tsc } from "./tsc.mjs";

rmSync("dist", { recursive: true, force: true });
tsc("--emitDeclarationOnly");
await bundle("dist");
buildInspector();
chmodSync("dist/cli/main.js", 0o755);
