import { expect, test } from "vitest";
import { splitCommand } from "./index.js";
import { expand } from "./variables.js";

test.each([
  ["#{A}-#{B}", "1-"],
  ["#{B:-two} #{A:-two} #{B=two}", "two 1 two"],
  ["$#{A} $A #{{connections.c.target}} #{constructor}", "#{A} $A #{{connections.c.target}} "],
])("expands %s", (text, expected) => {
  expect(expand(text.replaceAll("#", "$"), { A: "1" })).toBe(expected.replaceAll("#", "$"));
});

test("splits a command at spaces outside quotes", () => {
  const words = ["node", "my app\\main.js", "--name=a b", "&&"];
  expect(splitCommand(` node  "my app\\main.js" --name='a b' &&`)).toEqual(words);
});
