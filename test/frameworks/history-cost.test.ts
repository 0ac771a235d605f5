// What it costs that each run stores only its own messages. docs/reference/performance.md has the figures.
import { a2a } from "foundry-agent-host/a2a";
import { scriptedModel } from "foundry-agent-host/emulator";
import { responses } from "foundry-agent-host/responses";
import { expect, test } from "vitest";
import { callers } from "../agent/callers.js";
import { startHost } from "../support/host.js";
import { startServices } from "../support/services.js";
import { makeAgent } from "./fixtures/ai-sdk.mjs";
import { DEFINITION } from "./hosting.js";
import { toolsFor } from "./tools.mjs";

const TEXT = [{ text: "Soon." }];
const TOOL = [{ toolCall: { name: "lookup", input: { order: "7" } } }, ...TEXT];

test.each([
  ["a2a", "a tool", TOOL, 26],
  ["responses", "text", TEXT, 28],
  ["responses", "a tool", TOOL, 58],
])("on %s, turns with %s stop costing more at the history's limit", async (protocol, _, turn, mostRequests) => {
  const services = await startServices({ models: scriptedModel(Array(23).fill(turn).flat()) });
  const agent = makeAgent({ tools: toolsFor(() => {}), definition: DEFINITION });
  const { url } = await startHost({ protocols: [a2a({ agent }), responses({ agent })] });
  const headers = services.as("ann");
  let after;
  for (let turns = 0; turns < 23; turns++) {
    services.requests.clear();
    after = await callers[protocol](url, "Where is it?", { after, headers });
  }
  expect(after.outcome.text).toBe("Soon.");
  expect(services.requests.count).toBeLessThanOrEqual(mostRequests);
});
