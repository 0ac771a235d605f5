import { chmodSync, rmSync, writeFileSync } from "node:fs";
import { buildInspector } from "./build-inspector.mjs";
import { bundle } from "./bundle.mjs";
import { emitDeclarations } from "./declarations.mjs";
import { noticesFor } from "./notices.mjs";

rmSync("dist", { recursive: true, force: true });
emitDeclarations();
const modules = [...(await bundle("dist")), ...buildInspector()];
writeFileSync("dist/THIRD-PARTY-NOTICES.md", noticesFor(modules));
chmodSync("dist/cli/main.js", 0o755);
