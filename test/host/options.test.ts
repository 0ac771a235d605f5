import { createHost, defineAgent, serve } from "foundry-agent-host";
import { a2a, FoundryTaskStore, MemoryTaskStore } from "foundry-agent-host/a2a";
import { invocations } from "foundry-agent-host/invocations";
import { responses } from "foundry-agent-host/responses";
import { StateStore } from "foundry-agent-host/storage";
import { expect, test } from "vitest";

const agent = defineAgent({ name: "a", description: "A.", run: (text) => text });
const store = { get() {}, create() {}, delete() {} };
const MAKERS = {
  createHost: (options) => createHost({ protocols: [], ...options }),
  serve: (options) => serve(agent, options),
  a2a: (options) => a2a({ agent, ...options }),
  invocations: (options) => invocations({ agent, ...options }),
  responses: (options) => responses({ agent, store, ...options }),
  StateStore: (options) => new StateStore("s", options),
  FoundryTaskStore: (options) => new FoundryTaskStore("s", options),
  MemoryTaskStore: (options) => new MemoryTaskStore(options),
};

test.each(Object.keys(MAKERS))("%s refuses an option that it does not have", async (name) => {
  await expect(async () => MAKERS[name]({ ttl: 1 })).rejects.toThrow('has no "ttl"');
});

test.each([
  ["a2a", "allowAnonymous", "false"],
  ["a2a", "legacyCompat", "false"],
  ["a2a", "taskStore", { get() {}, save() {} }],
  ["responses", "allowAnonymous", "false"],
  ["createHost", "health", { database: true }],
  ["createHost", "credential", "token"],
  ["serve", "audit", "log"],
])("%s refuses a wrong kind of %s", async (name, option, value) => {
  await expect(async () => MAKERS[name]({ [option]: value })).rejects.toThrow(`${option} must be`);
});
