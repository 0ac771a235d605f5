// What the fixtures of both versions of the AI SDK share.
import { foundryOpenAI, foundryToolbox } from "foundry-agent-host";

export function aiSdkFixture(fromAiSdk, createOpenAI) {
  return ({ tools, toolbox, definition }) => {
    const model = createOpenAI(foundryOpenAI())("test-model");
    const own = Object.fromEntries(tools.map(({ name, schema, ...tool }) => [name, { ...tool, inputSchema: schema }]));
    if (!toolbox) return fromAiSdk({ model, tools: own }, definition);
    return fromAiSdk(async () => {
      const { createMCPClient } = await import("@ai-sdk/mcp");
      const client = await createMCPClient({ transport: { type: "http", ...foundryToolbox(toolbox) } });
      return { model, tools: { ...own, ...(await client.tools()) } };
    }, definition);
  };
}
