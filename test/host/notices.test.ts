import { readFileSync } from "node:fs";
import { expect, test } from "vitest";

test("the licence of a package that both the inspector and the commands build in is given once", () => {
  expect(readFileSync("dist/THIRD-PARTY-NOTICES.md", "utf8").match(/^## @a2a-js\/sdk /gm)).toHaveLength(1);
});
