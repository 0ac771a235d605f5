import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { Hono } from "hono";
import { type AgentView, type Overview, PROTOCOLS } from "../inspector/view.js";
import { CARD_SESSION } from "./gateway/a2a/card.js";
import { agentNamed, allSessions, findSession, type Platform, type Project } from "./gateway/platform.js";
import type { NodeApp } from "./gateway/routes.js";
import { guidFor } from "./guid.js";
import { PACKAGE_ROOT } from "./package-root.js";
import { endpointPath } from "./paths.js";

const WAIT_MILLISECONDS = 20_000;
const SKIPPED_SECONDS = 121;

const FILES = [
  ["/", "index.html", "text/html; charset=utf-8"],
  ["/inspector/main.js", "main.js", "text/javascript; charset=utf-8"],
  ["/inspector/style.css", "style.css", "text/css; charset=utf-8"],
  ["/inspector/icon.svg", "icon.svg", "image/svg+xml"],
] as const;

const DOWNLOAD = {
  "content-type": "application/octet-stream",
  "content-disposition": 'attachment; filename="body"',
  "x-content-type-options": "nosniff",
};

const POLICY = [
  "default-src 'none'",
  ...["script", "style", "connect"].map((kind) => `${kind}-src 'self'`),
  // An agent's own files can be previewed, and no image is fetched from elsewhere.
  "img-src 'self' data:",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
].join("; ");

/** The inspector's page, and what it reads and does apart from calling the agent. */
export function inspectorRoutes(project: Project): NodeApp {
  const { journal, services } = project;
  const app: NodeApp = new Hono();

  for (const [path, file, type] of FILES) {
    const headers = { "content-type": type, "content-security-policy": POLICY, "cache-control": "no-cache" };
    const location = join(PACKAGE_ROOT, "dist/inspector/page", file);
    app.get(path, async () => new Response(await readFile(location), { headers }));
  }

  // With `after`, the answer waits until there is something newer than that revision.
  app.get("/inspector/overview", async (context) => {
    if (context.req.query("after") === journal.revision) {
      await once(journal.changes, "change", { signal: AbortSignal.timeout(WAIT_MILLISECONDS) }).catch(() => {});
    }
    return context.json(overviewOf(project));
  });
  app.get("/inspector/calls/:id", (context) => {
    const call = journal.call(context.req.param("id"));
    return call ? context.json(call) : context.notFound();
  });
  app.get("/inspector/calls/:id/body", (context) => {
    const body = journal.body(context.req.param("id"));
    return body ? new Response(body, { headers: DOWNLOAD }) : context.notFound();
  });
  app.get("/inspector/search", (context) => context.json(journal.search(context.req.query("text") ?? "")));
  app.post("/inspector/agents/:name/openapi", async (context) => {
    const agent = agentNamed(project, context.req.param("name"));
    return context.json((agent && (await openApiOf(agent).catch(() => undefined))) ?? {});
  });
  app.post("/inspector/sandboxes/:id/kill", async (context) => {
    await findSession(project, context.req.param("id"), context.req.query("agent"))?.kill();
    return context.body(null, 204);
  });
  // Lets a dead worker's lease lapse without the wait.
  app.post("/inspector/clock/skip", (context) => {
    services.clock.advance(SKIPPED_SECONDS);
    return context.body(null, 204);
  });
  return app;
}

function overviewOf(project: Project): Overview {
  const { agents, journal } = project;
  return {
    revision: journal.revision,
    instance: journal.instance,
    agents: agents.map(agentView),
    calls: journal.calls(),
    tasks: journal.tasks.list(),
    dropped: { calls: journal.dropped, tasks: journal.tasks.dropped },
    sandboxes: allSessions(project)
      .map(({ view }) => view)
      .reverse(),
  };
}

/** The input's schema is in the Invocations document, which the card's sandbox serves even where callers cannot read it. */
async function openApiOf({ sessions }: Platform): Promise<unknown> {
  const session = sessions.open(CARD_SESSION);
  const release = session.hold();
  try {
    const { url } = await session.sandbox();
    const signal = AbortSignal.timeout(WAIT_MILLISECONDS);
    const response = await fetch(`${url}/invocations/docs/openapi.json`, { signal, redirect: "error" });
    return await response.json();
  } finally {
    release();
  }
}

function agentView({ settings, journal }: Platform): AgentView {
  const { name, a2a, identity, maxSandboxes, endpointProtocols, card, state, version } = settings;
  const protocols = PROTOCOLS.filter((protocol) => endpointProtocols.includes(protocol));
  const revision = guidFor(
    JSON.stringify([journal.instance, journal.sourceChanges, a2a, protocols, card, state, version]),
  );
  return { name, endpoint: endpointPath(name), protocols, a2a, identity, maxSandboxes, revision };
}
