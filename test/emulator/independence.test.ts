import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";

test("the emulator runs none of the storage client's or the protocols' checks", () => {
  const files = readdirSync("src/emulator", { recursive: true }).filter((file) => file.endsWith(".ts"));
  const imports = files.flatMap((file) => {
    const found = readFileSync(`src/emulator/${file}`, "utf8").matchAll(
      /^import (?!type )[^;]*"(?:\.\.\/)+((?:storage|protocols)\/.*)"/gm,
    );
    return [...found].map(([, path]) => path);
  });
  // It makes a response's id, and checks nothing.
  expect(imports).toEqual(["protocols/responses/wire/ids.js"]);
});
