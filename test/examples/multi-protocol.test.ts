import OpenAI from "openai";
import { expect, test } from "vitest";
import { wireClient } from "../support/a2a.js";
import { startProgram } from "../support/process.js";

test("the multi-protocol example counts words on all three protocols, and ends cleanly", async () => {
  const { url, child, exited } = await startProgram("examples/multi-protocol/main.ts");
  const input = " one two\nthree ";
  const invocation = await fetch(`${url}/invocations`, { method: "POST", body: input });
  const response = await new OpenAI({ baseURL: url, apiKey: "none" }).responses.create({ input });
  const { message } = await wireClient(url).send(input);
  expect([await invocation.text(), response.output_text, message.parts[0].text]).toEqual(Array(3).fill('{"words":3}'));
  child.kill("SIGTERM");
  expect(await exited).toBe(0);
});
