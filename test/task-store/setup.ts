import { Task } from "@a2a-js/sdk";
import { ServerCallContext } from "@a2a-js/sdk/server";
import { FoundryTaskStore } from "foundry-agent-host/a2a";
import { startA2A } from "../support/a2a.ts";
import { startRequestRunner, startServices } from "../support/services.ts";

export const STORE = "a2a/tasks/test-agent";
const segment = (text) => Buffer.from(text).toString("base64url");
const STORE_PATH = `state_stores/${segment(STORE)}`;

export const isItemRead = ({ method, path }) => method === "GET" && path.includes("/items/");
export const isItemWrite = ({ method, path }) => method !== "GET" && path.includes("/items");

/** A task with this id, from wire JSON. The state is written without its prefix. */
export function taskWith(id, { state = "COMPLETED", timestamp, ...more } = {}) {
  return Task.fromJSON({ id, contextId: "c", status: { state: `TASK_STATE_${state}`, timestamp }, ...more });
}

export function contextOf(userName, tenant) {
  return new ServerCallContext({ tenant, user: userName && { userName, isAuthenticated: true } });
}

/** The emulated services, with `items`: the default store as another program, such as Python's host, reaches it. */
export async function startStorage(options) {
  const services = await startServices(options);
  const item = (method, key, user, body) =>
    services.request(method, `${STORE_PATH}/items/${segment(key)}`, { user, body });
  const createStore = (user_isolation = true) =>
    services.request("POST", "state_stores", { body: { name: STORE, user_isolation } });
  const items = {
    createStore,
    describe: () => services.request("GET", STORE_PATH),
    deleteStore: () => services.request("DELETE", STORE_PATH),
    all: async (user) => (await services.request("GET", `${STORE_PATH}/items:keys?limit=100`, { user })).body.data,
    get: async (user, key) => (await item("GET", key, user)).body,
    async put(user, key, value, tags) {
      await createStore();
      await item("PUT", key, user, { value, tags });
    },
  };
  return { ...services, items };
}

/** A hosted `FoundryTaskStore`. `storeFor(headers, context)` has its methods, each run within such a request. */
export async function startStore(options) {
  const services = await startStorage();
  const { inRequest, logs } = await startRequestRunner();
  const store = new FoundryTaskStore(STORE, options);
  function storeFor(headers, context = contextOf()) {
    const method = (name) => (argument) => inRequest(headers, () => store[name](argument, context));
    return { save: method("save"), load: method("load"), list: method("list"), delete: method("delete") };
  }
  return { ...services, logs, storeFor, ann: storeFor(services.as("ann")) };
}

/** A hosted agent in this process with the default store, and `ann`, a caller. */
export async function startAgent(services, script, options, hostOptions) {
  const agent = await startA2A(script, options, hostOptions);
  return { ...agent, ann: agent.client.with(services.as("ann")) };
}
