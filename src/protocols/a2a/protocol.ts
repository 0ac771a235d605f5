import type { AgentCard } from "@a2a-js/sdk";
import type { AgentExecutor, TaskStore } from "@a2a-js/sdk/server";
import type { HostServices, MountedProtocol, Protocol } from "../../host/protocol.js";
import { AGENT_STYLE, agentExecutor } from "./agent/agent.js";
import { cardOf } from "./agent/card.js";
import { NATIVE_STYLE, type TaskStyle } from "./executor/style.js";
import { ExecutorTasks } from "./executor/tasks.js";
import {
  type A2AAgentOptions,
  type A2AHandlerOptions,
  type A2AOptions,
  type A2ATaskOptions,
  checkA2AOptions,
} from "./options.js";
import { completeCard } from "./rpc/card.js";
import { guarded } from "./rpc/guard.js";
import { requestHandler } from "./rpc/handler.js";
import { mountRoutes } from "./rpc/routes.js";
import { defaultTaskStore, durableTaskStore } from "./stores/default-store.js";
import { FoundryTaskStore } from "./stores/foundry/store.js";
import { versionedStoreOf } from "./stores/versioned.js";
import { hostedMethods } from "./supplied-handler.js";

/**
 * Serves A2A v1.0 over JSON-RPC.
 *
 * @example
 * createHost({ protocols: [a2a({ card, executor })] });
 */
export function a2a(options: A2AOptions): Protocol {
  checkA2AOptions(options);
  if (options.agent) return { name: "a2a", mount: (host) => mountAgent(options, host) };
  const card = completeCard(options.card);
  return {
    name: "a2a",
    mount(host) {
      if (options.requestHandler) return mountHandler(card, options, host);
      const store = options.taskStore ?? defaultTaskStore(host, card.name);
      return mountExecutor({ card, executor: options.executor, store, style: NATIVE_STYLE }, options, host);
    },
  };
}

interface Served {
  card: AgentCard;
  executor: AgentExecutor;
  store: TaskStore;
  style: TaskStyle;
}

function mountExecutor(served: Served, options: A2ATaskOptions, host: HostServices): MountedProtocol {
  const { card, executor, store, style } = served;
  const { leaseSeconds = 120 } = options;
  const allowAnonymous = options.allowAnonymous && options.taskStore !== undefined;
  const versioned = versionedStoreOf(store);
  const handler = requestHandler(card, new ExecutorTasks({ executor, store, versioned, leaseSeconds, style }, host));
  const rules = { hosted: host.config.hosted, storeKnowsCallId: versioned.knowsCallId, allowAnonymous };
  return mountRoutes(card, guarded(handler, handler, rules), options, host);
}

function mountAgent(options: A2AAgentOptions, host: HostServices): MountedProtocol {
  const { agent, audit } = options;
  const card = completeCard(options.card ?? cardOf(agent, host.config));
  const store = options.taskStore ?? durableTaskStore(host, agent.name);
  const executor = agentExecutor({ agent, audit, host, protocol: "a2a" }, store);
  return mountExecutor({ card, executor, store, style: AGENT_STYLE }, options, host);
}

function mountHandler(card: AgentCard, options: A2AHandlerOptions, host: HostServices): MountedProtocol {
  const { requestHandler, allowAnonymous } = options;
  // The SDK's handler keeps its store in this field, and reads a task there before it shows anything of it.
  const storeKnowsCallId =
    Reflect.get(requestHandler, "taskStore") instanceof FoundryTaskStore && !host.config.storageUrl;
  const rules = { hosted: host.config.hosted, storeKnowsCallId, allowAnonymous };
  return mountRoutes(card, guarded(requestHandler, hostedMethods(requestHandler, host), rules), options, host);
}
