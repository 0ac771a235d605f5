import { checkAgent } from "./agent/check.js";
import type { Agent } from "./agent/define.js";
import type { AgentOptions } from "./agent/options.js";
import { ConfigError } from "./host/errors.js";
import { createHost } from "./host/host.js";
import type { Host } from "./host/interface.js";
import type { HostOptions } from "./host/options.js";
import type { A2AAgentOptions } from "./protocols/a2a/options.js";
import type { ResponsesSettings } from "./protocols/responses/options.js";

/** What `serve()` takes: the options of `createHost()` but for `protocols`, and four more. */
export interface ServeOptions extends Omit<HostOptions, "protocols">, Pick<AgentOptions, "audit" | "leaseSeconds"> {
  /** More options for `a2a()`, such as `viaInvocations` or `taskStore`. */
  a2a?: Omit<A2AAgentOptions, "agent" | "audit">;
  /** More options for `responses()`, such as `store`. */
  responses?: ResponsesSettings;
}

/**
 * Serves an agent on A2A, Invocations and Responses, and takes charge of the process as `host.run()` does.
 * It resolves to the host once that listens.
 *
 * @example
 * await serve(defineAgent({ name: "shout", description: "Repeats text, louder.", run: (text) => text.toUpperCase() }));
 */
export async function serve(agent: Agent, options: ServeOptions = {}): Promise<Host> {
  const { audit, leaseSeconds, a2a: a2aOptions, responses: responsesOptions, ...hostOptions } = options;
  checkAgent(agent);
  if ("protocols" in options) throw new ConfigError("serve() takes no protocols. To choose them, use createHost().");
  // Imported here, so that an application that uses the root without serve() does not load the A2A SDK.
  const [{ a2a }, { invocations }, { responses }] = await Promise.all([
    import("./protocols/a2a/index.js"),
    import("./protocols/invocations/index.js"),
    import("./protocols/responses/index.js"),
  ]);
  const served = { agent, audit };
  const protocols = [
    a2a({ ...a2aOptions, ...served, leaseSeconds: a2aOptions?.leaseSeconds ?? leaseSeconds }),
    invocations({ ...served, leaseSeconds }),
    responses({ ...responsesOptions, ...served, leaseSeconds: responsesOptions?.leaseSeconds ?? leaseSeconds }),
  ];
  const host = createHost({ ...hostOptions, protocols });
  await host.run();
  return host;
}
