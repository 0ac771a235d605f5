import { join } from "node:path";
import { expect, test } from "vitest";
import { folderWith } from "../support/folder.ts";
import { spawnNode } from "../support/process.ts";

test.each([
  ["sound code", "```ts\nexport const a: number = 1;\n```\n", true, "Compiled 1 blocks"],
  ["a type error", '```ts\r\nexport const a: number = "1";\r\n```\r\n', false, "TS2322"],
  ["a broken link", "# Top\n[a](#top), [b](#bottom)\n", false, "broken link (#bottom)"],
])("the check of the manual tells %s", async (_, text, passes, said) => {
  const running = spawnNode(["scripts/check-docs.mjs", join(folderWith({ "page.md": text }), "page.md")]);
  expect([(await running.exited) === 0, running.output()]).toEqual([passes, expect.stringContaining(said)]);
});
