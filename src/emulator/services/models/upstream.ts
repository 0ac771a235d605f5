import { isFoundryDomain } from "../../../foundry/endpoint.js";
import { tokensOf } from "../../../foundry/tokens.js";
import { DefaultCredential } from "../../../host/credential.js";
import { ConfigError } from "../../../host/errors.js";
import { errorReply } from "../replies.js";

/** Answers requests to the project's `/openai/v1`. `scriptedModel()` gives one. */
export interface ModelServer {
  /** The request's path is what follows `/openai/v1`. Its signal aborts when the agent disconnects. */
  fetch(request: Request): Response | Promise<Response>;
  /** Set if the server is a Foundry project. The request's path is what follows the project's endpoint. */
  fetchProject?: ((request: Request) => Promise<Response>) | undefined;
}

/** The URL of an OpenAI-style server or of a Foundry project, or a server in this process. */
export type Models = string | URL | ModelServer;

// `fetch` has decoded the body, so the headers that describe its bytes no longer hold.
const RETURNED_HEADERS = /^(content-type|retry-after(-ms)?|x-request-id|x-ratelimit-.*|mcp-session-id)$/;

/** Throws a `ConfigError` for a value that is neither a server nor a usable URL. */
export function modelServerOf(models: Models): ModelServer {
  if (typeof Object(models).fetch === "function") return models as ModelServer;
  const base = baseUrlOf(String(models).trim());
  // The developer's token goes to Foundry alone, and the agent's emulated one nowhere.
  const tokens = isFoundryDomain(base) ? tokensOf(new DefaultCredential()) : undefined;
  const project = /^(.*\/api\/projects\/[^/]+)\/openai\/v1$/.exec(base.href)?.[1];
  async function forward(request: Request, to: string): Promise<Response> {
    const { method, headers, signal } = request;
    try {
      if (tokens) headers.set("authorization", await tokens.authorization(signal));
    } catch {
      return errorReply(401, `The emulator has no Entra token for ${base.host}. Run az login.`);
    }
    const { pathname, search } = new URL(request.url);
    const body = request.body && (await request.arrayBuffer());
    // Once there is a reply, a caller that leaves cancels its body. An abort would fail that body, which gets printed.
    const waiting = new AbortController();
    const giveUp = () => waiting.abort();
    signal.addEventListener("abort", giveUp);
    try {
      signal.throwIfAborted();
      const sent = { method, headers, body, signal: waiting.signal, redirect: "manual" } as const;
      const reply = await fetch(to + pathname + search, sent);
      if (reply.status === 401) tokens?.forget();
      const returned = [...reply.headers].filter(([name]) => RETURNED_HEADERS.test(name));
      return new Response(reply.body, { status: reply.status, headers: returned });
    } catch {
      return errorReply(502, `The model server at ${base.href} did not answer. Is it running?`);
    } finally {
      signal.removeEventListener("abort", giveUp);
    }
  }
  return {
    fetch: (request) => forward(request, base.href),
    fetchProject: project === undefined ? undefined : (request) => forward(request, project),
  };
}

/** Takes a server's origin, its base URL or a project's endpoint, as people copy them. */
function baseUrlOf(text: string): URL {
  const url = /^https?:\/\//i.test(text) && URL.canParse(text) ? new URL(text) : undefined;
  if (!url || url.username || url.password || url.search || url.hash) {
    throw new ConfigError(
      "models must be a URL such as http://localhost:11434/v1, with no password or query, or what scriptedModel() returns.",
    );
  }
  const path = url.pathname.replace(/\/+$/, "");
  url.pathname = /\/api\/projects\/[^/]+$/.test(path) ? `${path}/openai/v1` : path || "/v1";
  return url;
}
