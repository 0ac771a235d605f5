import fc from "fast-check";
import { expect, test } from "vitest";
import { indented } from "./indent.js";

test("JSON is laid out as JSON.stringify would", () => {
  const sameLayout = fc.property(fc.array(fc.jsonValue({ maxDepth: 5 })), (value) => {
    expect(indented(JSON.stringify(value))).toBe(JSON.stringify(value, undefined, 2));
  });
  fc.assert(sameLayout, { seed: 1 });
});

test("what parsing would change stays as it was sent", () => {
  expect(indented('{"id":9007199254740993,"id":1.0,"a":"\\u0041"}')).toBe(
    '{\n  "id": 9007199254740993,\n  "id": 1.0,\n  "a": "\\u0041"\n}',
  );
});

test.each(["Hello, {you}", '{"half": [1,', "[a link](x)", "42"])("%s is left alone", (text) => {
  expect(indented(text)).toBe(text);
});
