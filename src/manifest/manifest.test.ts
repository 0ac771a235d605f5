import { expect, test } from "vitest";
import { splitCommand } from "./index.js";
import { expand } from "./substitution.js";

test.each([
  ["#{A}-#{B}", "1-"],
  ["#{B:-two} #{A:-two} #{B=two}", "two 1 two"],
  ["$#{A} $A #{{connections.c.target}} #{constructor}", "#{A} $A #{{connections.c.target}} "],
  ["##{{connections.c.target}} ## #{B:-#{A}!} #{B:-{a}}", "#{{connections.c.target}} # 1! {a}"],
  ["#{B:0:2}#{A:0:2} C:\\\\a", "#{A:0:2} C:\\a"],
  ["#{A-1} #{A", "#{A-1} #{A"],
])("expands %s", (text, expected) => {
  expect(expand(text.replaceAll("#", "$"), { A: "1" })).toBe(expected.replaceAll("#", "$"));
});

test("splits a command at spaces outside quotes", () => {
  const words = ["node", "my app\\main.js", "--name=a b", "&&"];
  expect(splitCommand(` node  "my app\\main.js" --name='a b' &&`)).toEqual(words);
});
