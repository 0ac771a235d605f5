import type { HttpBindings } from "@hono/node-server";
import { type Context, Hono } from "hono";
import { objectIn } from "../../../host/fields.js";
import type { Clock } from "../clock.js";
import type { Identity } from "../identity.js";
import { intercept } from "../intercept.js";
import { errorReply } from "../replies.js";
import type { RecordedRequest } from "../request-log.js";
import { leaseIn } from "./limits.js";
import { demand, type TaskRecord, TaskRefusal } from "./record.js";
import type { TaskTable } from "./task-table.js";

const FEATURE = /(^|,)\s*Routines=V2Preview\s*(,|$)/;

export interface TaskSettings {
  /** The path of the service, without a trailing slash. */
  basePath: string;
  identity: Identity;
  tasks: TaskTable;
  clock: Clock;
  taskTimes: "iso" | "seconds";
}

/** The routes under `/tasks`. */
export function createTaskApp(settings: TaskSettings): Hono<{ Bindings: HttpBindings }> {
  const { basePath, tasks, clock, taskTimes } = settings;
  const app = new Hono<{ Bindings: HttpBindings }>().basePath(basePath);
  const shown = (record: TaskRecord) => (taskTimes === "seconds" ? record : withIsoTimes(record));
  app.onError((error) => (error instanceof TaskRefusal ? refusalReply(error) : errorReply(500, error.message)));
  const { faults, requests } = tasks;
  app.use(intercept({ basePath, faults, requests, clock }, (request) => checkAccess(request, settings)));

  app.post("/", async (context) => {
    const record = tasks.create(await bodyOf(context), leaseIn(context.req.query()));
    return context.json(shown(record), 201);
  });
  app.get("/", (context) => {
    const page = listPage(tasks, context.req.query(), clock.seconds);
    return context.json({ ...page, data: page.data.map(shown) });
  });
  app.get("/:id", (context) => context.json(shown(tasks.get(context.req.param("id")))));
  app.patch("/:id", async (context) => {
    const { req } = context;
    const body = await bodyOf(context);
    return context.json(shown(tasks.patch(req.param("id"), body, leaseIn(req.query()), req.header("if-match"))));
  });
  app.delete("/:id", ({ req }) => {
    tasks.delete(req.param("id"), req.query("force") === "true", req.header("if-match"));
    return new Response(null, { status: 204 });
  });
  return app;
}

/** Any token may read, as a developer's is reported to. Only the agent's may write. */
function checkAccess({ method, headers, query }: RecordedRequest, { identity, tasks }: TaskSettings) {
  if (!headers.authorization?.startsWith("Bearer ")) return errorReply(401, "The token is missing.");
  if (tasks.refused) return errorReply(403, "The emulator was told to refuse the task service.");
  if (method !== "GET" && !identity.accepts(headers.authorization)) {
    return refusalReply(new TaskRefusal("hosted_agent_required", "Only a hosted agent may write tasks."));
  }
  if (!query.split("&").includes("api-version=v1")) return errorReply(400, "api-version must be v1.", "api-version");
  if (FEATURE.test(headers["foundry-features"] ?? "")) return undefined;
  return errorReply(403, "The task service needs the header Foundry-Features: Routines=V2Preview.");
}

function refusalReply({ code, message, status }: TaskRefusal): Response {
  return Response.json({ error: { code, message } }, { status });
}

async function bodyOf({ req }: Context): Promise<Record<string, unknown>> {
  const body = objectIn(await req.text());
  demand(body, "The body must be a JSON object.");
  return body;
}

/** The cursor is a position, so a page goes on rightly after a record that has been deleted. */
function listPage(tasks: TaskTable, query: Record<string, string>, now: number) {
  const { order = "desc", after, before } = query;
  const limit = Math.min(Number(query.limit ?? 20), 100);
  demand(limit >= 1 && (order === "asc" || order === "desc"), "limit must be at least 1, and order asc or desc.");
  demand(before === undefined && /^(at-\d+)?$/.test(after ?? ""), "Page with after, and the last page's last_id.");
  const direction = order === "asc" ? 1 : -1;
  const isAhead = ({ id }: TaskRecord) => !after || (tasks.positionOf(id) - Number(after.slice(3))) * direction > 0;
  const found = tasks.records().filter((record) => isAhead(record) && matches(record, query, now));
  const data = (order === "asc" ? found : found.reverse()).slice(0, limit);
  const last = data.at(-1);
  return {
    data: query.omit_attachment_values === "true" ? data.map(withoutAttachmentValues) : data,
    has_more: found.length > limit,
    last_id: last ? `at-${tasks.positionOf(last.id)}` : null,
  };
}

function matches(record: TaskRecord, query: Record<string, string>, now: number): boolean {
  const { agent_name, session_id, status, lease, source, error, tags } = record;
  const fields: Record<string, unknown> = {
    ...{ agent_name, session_id, status, lease_owner: lease?.owner, source_type: source?.type },
    has_error: String(error !== undefined),
    lease_expired: String(lease !== null && lease.expires_at <= now),
  };
  return Object.entries(query).every(([name, value]) => {
    if (name === "tag") return Object.entries(tags).some((tag) => tag.join(":") === value);
    if (name.startsWith("tag.")) return tags[name.slice("tag.".length)] === value;
    return !Object.hasOwn(fields, name) || fields[name] === value;
  });
}

function withoutAttachmentValues(record: TaskRecord): TaskRecord {
  const attachments =
    record.attachments && Object.fromEntries(Object.keys(record.attachments).map((key) => [key, null]));
  return { ...record, attachments };
}

function withIsoTimes(fields: object): object {
  const convert = (name: string, value: unknown) => {
    if (name === "lease" && value) return withIsoTimes(value);
    return name.endsWith("_at") && typeof value === "number" ? new Date(value * 1000).toISOString() : value;
  };
  return Object.fromEntries(Object.entries(fields).map(([name, value]) => [name, convert(name, value)]));
}
