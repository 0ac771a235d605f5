import { Hono } from "hono";
import type { Identity } from "./identity.js";
import type { ModelServer } from "./models/upstream.js";
import { errorReply } from "./replies.js";

const NO_TOOLBOXES =
  "The emulator has no toolboxes of its own. To use a Foundry project's, start it with --models and that project's endpoint.";

// The agent's token and the caller's call id stay with the emulator, so the project sees the developer.
const FORWARDED_HEADERS = /^(accept|content-type|mcp-.*|last-event-id|foundry-features|traceparent|tracestate)$/;

/** The project's `/toolboxes`, which are those of the real project that `models` names. */
export function createToolboxApp(projectPath: string, identity: Identity, upstream: ModelServer | undefined): Hono {
  const paths = ["", "/versions/:version"].map((version) => `${projectPath}/toolboxes/:name${version}/mcp`);
  return new Hono().on(["GET", "POST", "DELETE"], paths, async ({ req }) => {
    if (!upstream?.fetchProject) {
      return Response.json({ error: { code: "toolbox_not_emulated", message: NO_TOOLBOXES } }, { status: 400 });
    }
    if (!identity.accepts(req.header("authorization"))) {
      return errorReply(401, "The token is missing or was not issued here. Give your client foundryToolbox().");
    }
    const { pathname, search } = new URL(req.url);
    const { method, signal } = req.raw;
    const body = method === "POST" ? await req.arrayBuffer() : undefined;
    const headers = [...req.raw.headers].filter(([name]) => FORWARDED_HEADERS.test(name));
    const url = `http://project${pathname.slice(projectPath.length)}${search}`;
    return upstream.fetchProject(new Request(url, { method, headers, body, signal }));
  });
}
