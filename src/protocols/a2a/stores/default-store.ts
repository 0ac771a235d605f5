import type { TaskStore } from "@a2a-js/sdk/server";
import { ConfigError } from "../../../host/errors.js";
import type { HostServices } from "../../../host/protocol.js";
import { FoundryTaskStore } from "./foundry/store.js";
import { MemoryTaskStore } from "./memory.js";

/** Hosted, the store has the name that Python's host gives it, which all of an agent's versions share. */
export function defaultTaskStore({ config, log }: HostServices, cardName: string): TaskStore {
  if (!config.hosted && !config.storageUrl) return new MemoryTaskStore();
  const agent = config.agentGuid ?? config.agentName ?? (config.hosted ? undefined : cardName.slice(0, 100));
  if (!agent) {
    throw new ConfigError(
      "a2a(): the task store is named after FOUNDRY_AGENT_ID or FOUNDRY_AGENT_NAME, and neither is set. Set one, or give a taskStore.",
    );
  }
  const store = new FoundryTaskStore(`a2a/tasks/${agent}`);
  const place = config.storageUrl ? "PostgreSQL" : "Foundry";
  log.info({ store: store.name }, `A2A tasks are kept in the ${place} state store ${store.name}.`);
  return store;
}

/** For `defineAgent`, whose pauses must outlive the process also locally. There the store is files. */
export function durableTaskStore(host: HostServices, agentName: string): TaskStore {
  return host.config.hosted
    ? defaultTaskStore(host, agentName)
    : new FoundryTaskStore(`a2a/tasks/${agentName.slice(0, 100)}`);
}
