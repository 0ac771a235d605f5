// Connects an agent's MCP servers in the first turn that needs them, and marks their tools that need approval.
import type { MCPServer } from "@openai/agents";
import { requiresApproval } from "../adapter.js";
import { overriding } from "../steps.js";

/** The SDK drops a tool's `_meta` and may rename it, but keeps its description, so the mark travels at the end of that. */
export const APPROVAL_MARK = "\0require_approval";

const connected = new WeakSet<MCPServer>();
const connecting = new WeakMap<MCPServer, Promise<unknown>>();

export function hostedServer(server: MCPServer): MCPServer {
  return overriding(server, {
    // The SDK's shared cache must neither hold marked tools nor give unmarked ones. The server's own cache still works.
    cacheToolsList: false,
    async listTools() {
      await connect(server);
      return (await server.listTools()).map((tool) =>
        requiresApproval(tool.name, tool) ? { ...tool, description: (tool.description ?? "") + APPROVAL_MARK } : tool,
      );
    },
  });
}

/** Turns try one at a time, and do not share a failure: it may be one user's missing consent. */
async function connect(server: MCPServer): Promise<void> {
  if (connected.has(server)) return;
  async function attempt(): Promise<void> {
    // A server does not say whether the application has connected it.
    if (!connected.has(server)) await server.listTools().catch(() => server.connect());
    connected.add(server);
  }
  const attempted = Promise.resolve(connecting.get(server)).then(attempt, attempt);
  connecting.set(server, attempted);
  await attempted;
}
