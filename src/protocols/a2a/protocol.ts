import type { AgentCard } from "@a2a-js/sdk";
import type { HostServices, MountedProtocol, Protocol } from "../../host/protocol.js";
import { cardOf } from "./agent/card.js";
import { AgentTasks } from "./agent/tasks.js";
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
import { requestHandler, type TaskMethods } from "./rpc/handler.js";
import { mountRoutes } from "./rpc/routes.js";
import { defaultTaskStore, durableTaskStore } from "./stores/default-store.js";
import { FoundryTaskStore } from "./stores/foundry/store.js";
import { type VersionedTaskStore, versionedStoreOf } from "./stores/versioned.js";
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
      const { executor, leaseSeconds = 120 } = options;
      const store = options.taskStore ?? defaultTaskStore(host, card.name);
      const versioned = versionedStoreOf(store);
      const tasks = new ExecutorTasks({ executor, store, versioned, leaseSeconds }, host);
      return mountTasks(card, tasks, versioned, options, host);
    },
  };
}

function mountAgent(options: A2AAgentOptions, host: HostServices): MountedProtocol {
  const card = completeCard(options.card ?? cardOf(options.agent, host.config));
  const store = options.taskStore ?? durableTaskStore(host, options.agent.name);
  const versioned = versionedStoreOf(store);
  const tasks = new AgentTasks(host, options, store, versioned);
  const mounted = mountTasks(card, tasks, versioned, options, host);
  return { ...mounted, start: () => Promise.all([tasks.runs.engine.start(), mounted.start?.()]) };
}

function mountTasks(
  card: AgentCard,
  tasks: TaskMethods,
  { knowsCallId }: VersionedTaskStore,
  options: A2ATaskOptions,
  host: HostServices,
): MountedProtocol {
  const allowAnonymous = options.allowAnonymous && options.taskStore !== undefined;
  const handler = requestHandler(card, tasks);
  const rules = { hosted: host.config.hosted, storeKnowsCallId: knowsCallId, allowAnonymous };
  return mountRoutes(card, guarded(handler, handler, rules), options, host);
}

function mountHandler(card: AgentCard, options: A2AHandlerOptions, host: HostServices): MountedProtocol {
  const { requestHandler, allowAnonymous } = options;
  // The SDK's handler keeps its store in this field, and reads a task there before it shows anything of it.
  const storeKnowsCallId =
    Reflect.get(requestHandler, "taskStore") instanceof FoundryTaskStore && !host.config.storageUrl;
  const rules = { hosted: host.config.hosted, storeKnowsCallId, allowAnonymous };
  return mountRoutes(card, guarded(requestHandler, hostedMethods(requestHandler, host), rules), options, host);
}
