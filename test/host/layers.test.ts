import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { spawnNode } from "../support/process.js";

test.each([
  ["protocols/a2a/x.ts", 'import { a } from "../../host/a.js";', 0],
  ["host/x.ts", 'import { a } from "../storage/a.js";', 1],
  ["protocols/a2a/x.ts", 'await import("../responses/a.js");', 1],
  ["storage/x.ts", "const port = process.env.PORT;", 1],
  ["host/x.ts", 'import type { A } from "./a.js";', 1],
  ["host/x.ts", 'import type { B } from "./b.js";', 0],
  ["elsewhere/x.ts", "", 1],
])("the import check of %s with %j exits %i", async (file, source, code) => {
  const root = mkdtempSync(join(tmpdir(), "layers-"));
  onTestFinished(() => rmSync(root, { recursive: true }));
  mkdirSync(dirname(join(root, file)), { recursive: true });
  writeFileSync(join(root, file), source);
  mkdirSync(join(root, "host"), { recursive: true });
  writeFileSync(join(root, "host/a.ts"), 'import { x } from "./x.js";');
  expect(await spawnNode(["scripts/check-imports.mjs", root]).exited).toBe(code);
});
