import type { Context } from "hono";
import { StorageError } from "../../foundry/storage-error.js";
import { CALL_ID_HEADER } from "../../host/http/headers.js";
import { EmulatedStore, type StoredItem } from "./emulated-store.js";
import { pageOf } from "./paging.js";
import { errorReply, objectBody } from "./replies.js";
import { invalid, readField } from "./rules.js";
import type { StorageApp, StorageSettings } from "./storage-types.js";

/** Gives the stores of a request's agent, by name. */
type Stores = (context: Context) => Map<string, EmulatedStore>;

/** Foundry's state store API. */
export function addStateStoreRoutes(app: StorageApp, settings: StorageSettings): void {
  const byAgent = new Map<string, ReturnType<Stores>>();
  const stores: Stores = (context) => {
    const own = byAgent.get(context.get("agent")) ?? new Map();
    byAgent.set(context.get("agent"), own);
    return own;
  };
  addStoreRoutes(app, stores, settings);
  addItemRoutes(app, stores, settings);
}

function addStoreRoutes(app: StorageApp, stores: Stores, { clock, cursors }: StorageSettings): void {
  app.post("/state_stores", async (context) => {
    const store = new EmulatedStore(await objectBody(context), clock);
    if (stores(context).has(store.descriptor.name))
      throw new StorageError("conflict", "A store with this name exists.");
    stores(context).set(store.descriptor.name, store);
    return context.json(store.descriptor, 201);
  });
  app.get("/state_stores", (context) => {
    const descriptors = [...stores(context).values()].map(({ descriptor }) => descriptor);
    return context.json(pageOf(descriptors, context.req.query(), ({ id, name }) => (cursors === "id" ? id : name)));
  });
  app.get("/state_stores/:name", (context) => context.json(storeOf(context, stores).descriptor));
  app.patch("/state_stores/:name", async (context) => {
    const body = await objectBody(context);
    const store = storeOf(context, stores);
    store.update(body);
    return context.json(store.descriptor);
  });
  app.delete("/state_stores/:name", (context) => {
    const name = decoded(context, "name");
    const id = stores(context).get(name)?.descriptor.id;
    stores(context).delete(name);
    return context.json({ id, object: "state_store", name, deleted: true });
  });
}

// A handler has no `await` between reading an item and writing it, which makes a conditional write atomic.
function addItemRoutes(app: StorageApp, stores: Stores, { cursors, onWrite }: StorageSettings): void {
  function open(context: Context): { store: EmulatedStore; caller: string } {
    const store = storeOf(context, stores);
    return { store, caller: store.descriptor.user_isolation ? context.get("caller")() : "everyone" };
  }

  app.post("/state_stores/:name/items", async (context) => {
    const body = await objectBody(context);
    const { store, caller } = open(context);
    const key = readField("key", body.key);
    if (store.get(caller, key)) throw new StorageError("conflict", "An item with this key already exists.");
    const { ref } = store.put(caller, key, body);
    onWrite(context.req.header(CALL_ID_HEADER), body.value);
    return context.json(ref, 201, { etag: ref.etag });
  });
  app.put("/state_stores/:name/items/:key", async (context) => {
    const body = await objectBody(context);
    const { store, caller } = open(context);
    const key = decoded(context, "key");
    const current = store.get(caller, key);
    const refusal = checkIfMatch(context, current);
    if (refusal) return refusal;
    const { ref } = store.put(caller, key, body);
    onWrite(context.req.header(CALL_ID_HEADER), body.value);
    return context.json(ref, current ? 200 : 201, { etag: ref.etag });
  });
  app.get("/state_stores/:name/items/:key", (context) => {
    const { store, caller } = open(context);
    const item = store.get(caller, decoded(context, "key"));
    if (!item) throw new StorageError("not_found", "There is no such item.");
    const text = `{"value":${item.json},${JSON.stringify(keyEntry(item)).slice(1)}`;
    return context.body(text, 200, { "content-type": "application/json", etag: item.ref.etag });
  });
  app.delete("/state_stores/:name/items/:key", (context) => {
    const { store, caller } = open(context);
    const key = decoded(context, "key");
    const current = store.get(caller, key);
    const refusal = checkIfMatch(context, current);
    if (refusal) return refusal;
    store.delete(caller, key);
    return context.json({ id: current?.ref.id, object: "state_store.item", key, deleted: true });
  });
  app.get("/state_stores/:name/items:keys", (context) => {
    const { store, caller } = open(context);
    const query = context.req.query();
    const filters = Object.entries(query).filter(([name]) => name.startsWith("tags."));
    const wanted = filters.map(([name, value]) => [name.slice("tags.".length), value] as const);
    readField("tags", Object.fromEntries(wanted));
    if (wanted.some(([name]) => /[.-]/.test(name)))
      throw invalid("tags", "with . or - in their names cannot be a filter");
    const matches = store.list(caller).filter(({ tags }) => wanted.every(([name, value]) => tags[name] === value));
    const page = pageOf(matches, query, ({ ref }) => ref[cursors]);
    return context.json({ ...page, data: page.data.map(keyEntry) });
  });
}

function decoded({ req }: Context, param: "name" | "key"): string {
  return readField(param, Buffer.from(req.param(param) ?? "", "base64url").toString());
}

function storeOf(context: Context, stores: Stores): EmulatedStore {
  const store = stores(context).get(decoded(context, "name"));
  if (!store) throw new StorageError("not_found", "There is no such store.");
  return store;
}

/** The 412, with the current ETag, for a request whose `If-Match` does not hold. */
function checkIfMatch({ req }: Context, current: StoredItem | undefined): Response | undefined {
  const expected = req.header("if-match");
  if (expected === undefined || (current && ["*", current.ref.etag].includes(expected))) return undefined;
  const response = errorReply(412, "The item is gone, or has another ETag.");
  if (current) response.headers.set("etag", current.ref.etag);
  return response;
}

function keyEntry({ ref, tags }: StoredItem): object {
  return Object.keys(tags).length > 0 ? { ...ref, tags } : ref;
}
