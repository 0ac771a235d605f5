import { expect, test } from "vitest";
import { spawnNode } from "../support/process.js";

test("types flow from the schemas, and misuse does not compile", async () => {
  const compiler = spawnNode(["node_modules/typescript/bin/tsc", "--project", "test/agent/types"]);
  expect([await compiler.exited, compiler.output()]).toEqual([0, ""]);
});
