import { createRequire } from "node:module";
import { dirname } from "node:path";

/** This package's own folder: a checkout, or a copy inside node_modules. Found by name, because the build moves code. */
export const PACKAGE_ROOT: string = dirname(createRequire(import.meta.url).resolve("foundry-agent-host/package.json"));
