// The table's model, tools and toolbox in LangChain's forms.
import { tool } from "@langchain/core/tools";
import { loadMcpTools } from "@langchain/mcp-adapters";
import { ChatOpenAI } from "@langchain/openai";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { foundryOpenAI, foundryToolbox } from "foundry-agent-host";

export function chatModel(options) {
  const configuration = foundryOpenAI();
  return new ChatOpenAI({
    model: "test-model",
    apiKey: configuration.apiKey,
    configuration,
    maxRetries: 1,
    ...options,
  });
}

export const toolOf = ({ name, description, schema, execute }) => tool(execute, { name, description, schema });

export async function toolboxTools(name) {
  const { url, fetch } = foundryToolbox(name);
  const client = new Client({ name: "test", version: "1" });
  await client.connect(new StreamableHTTPClientTransport(new URL(url), { fetch }));
  return loadMcpTools(name, client);
}
