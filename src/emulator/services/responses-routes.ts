import type { Context } from "hono";
import { StorageError } from "../../foundry/storage-error.js";
import { CALL_ID_HEADER } from "../../host/http/headers.js";
import { isJsonObject } from "../../host/json.js";
import type { Item, ResponseObject } from "../../protocols/responses/wire/objects.js";
import type { EmulatedResponses, ResponsePartitions } from "./emulated-responses.js";
import { pageOf } from "./paging.js";
import { objectBody } from "./replies.js";
import { invalid } from "./rules.js";
import type { StorageApp } from "./storage-types.js";

/** Foundry's Responses storage API. */
export function addResponsesRoutes(app: StorageApp, partitions: ResponsePartitions): void {
  // Foundry makes a conversation through an API of its own. Here it belongs to the first user who stores a turn in it.
  const conversationOwners = new Map<string | undefined, EmulatedResponses>();

  function open(context: Context, conversationId?: string): EmulatedResponses {
    const responses = partitions.of(context.get("agent"), context.get("caller")());
    if ((conversationOwners.get(conversationId) ?? responses) === responses) return responses;
    throw new StorageError("not_found", `Conversation '${conversationId}' was not found.`);
  }

  app.post("/responses", async (context) => {
    const body = await objectBody(context);
    const response = readResponse(body.response);
    const input = list<Item>(body, "input_items");
    if (!isWritable(context, response, input)) return Response.json({}, { status: 500 });
    const conversationId = response.conversation?.id;
    const responses = open(context, conversationId);
    responses.create(response, input, list<string>(body, "history_item_ids"));
    if (conversationId) conversationOwners.set(conversationId, responses);
    return Response.json(response, { status: 201 });
  });
  app.post("/responses/:id", async (context) => {
    const response = readResponse(await objectBody(context));
    if (!isWritable(context, response)) return Response.json({}, { status: 500 });
    open(context).update(context.req.param("id"), response);
    return Response.json(response);
  });
  app.get("/responses/:id", (context) => Response.json(open(context).get(context.req.param("id"))));
  app.delete("/responses/:id", (context) => {
    const id = context.req.param("id");
    open(context).delete(id);
    return Response.json({ id, object: "response", deleted: true });
  });
  app.get("/responses/:id/input_items", (context) => {
    return pageReply(open(context).inputItems(context.req.param("id")), context.req.query());
  });
  app.post("/items/batch/retrieve", async (context) => {
    const ids = list<string>(await objectBody(context), "item_ids");
    const responses = open(context);
    return Response.json(ids.map((id) => responses.item(id)));
  });
  app.get("/history/item_ids", (context) => {
    const { limit, previous_response_id, conversation_id } = context.req.query();
    const ids = open(context, conversation_id).historyIds(previous_response_id, conversation_id);
    return Response.json(Number(limit) > 0 ? ids.slice(-Number(limit)) : ids);
  });
}

function readResponse(value: unknown): ResponseObject {
  if (!isJsonObject(value) || typeof value.id !== "string") throw invalid("response", "must be an object with an id");
  checkMetadata(value.metadata ?? {});
  const reason = isJsonObject(value.incomplete_details) ? value.incomplete_details.reason : undefined;
  if (reason && reason !== "max_output_tokens" && reason !== "content_filter") {
    throw invalid("incomplete_details.reason", "must be max_output_tokens or content_filter");
  }
  return { ...value, output: list<Item>({ output: [], ...value }, "output") } as ResponseObject;
}

function checkMetadata(metadata: unknown): void {
  if (!isJsonObject(metadata)) throw invalid("metadata", "must be an object");
  const pairs = Object.entries(metadata);
  if (pairs.length > 16) throw invalid("metadata", "can have at most 16 pairs");
  if (pairs.some(([key, value]) => key.length > 64 || typeof value !== "string" || value.length > 512)) {
    throw invalid("metadata", "must have keys of at most 64 characters, and strings of at most 512 as values");
  }
}

/** The real service is reported to answer a write with a bare 500 if it lacks a call id, an agent's name or an item's id. */
function isWritable({ req }: Context, response: ResponseObject, input: Item[] = []): boolean {
  const hasIds = [...input, ...response.output].every((item) => item?.id);
  return Boolean(req.header(CALL_ID_HEADER) && response.agent_reference?.name && hasIds);
}

function list<T>(body: Record<string, unknown>, field: string): T[] {
  const value = body[field];
  if (!Array.isArray(value)) throw invalid(field, "must be a list");
  return value;
}

/** Unlike the state store, this API takes both cursors at once and ignores one that it does not know. */
function pageReply(items: Item[], { after, before, ...query }: Record<string, string>): Response {
  const isOldestFirst = query.order === "asc";
  const [older, newer] = (isOldestFirst ? [after, before] : [before, after]).map((cursor) =>
    items.findIndex(({ id }) => id === cursor),
  ) as [number, number];
  return Response.json(pageOf(items.slice(older + 1, newer < 0 ? undefined : newer), query, ({ id }) => String(id)));
}
