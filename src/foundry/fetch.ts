import { readConfig } from "../host/config.js";
import { listAt, objectIn } from "../host/fields.js";
import { USER_ID_HEADER } from "../host/http/headers.js";
import { isJsonObject } from "../host/json.js";
import { isUnder, requireProjectEndpoint } from "./endpoint.js";
import { contextHeaders, copyCorrelationToBaggage } from "./headers.js";
import { traceModelCall } from "./model-span.js";
import { tokensOf } from "./tokens.js";

/**
 * `fetch` for Foundry's services. A URL under `FOUNDRY_PROJECT_ENDPOINT` gets an Entra token and the current request's
 * call id, correlation id and trace context, and its redirects are not followed. Any other URL gets a plain `fetch`.
 *
 * @example
 * const response = await foundryFetch(`${process.env.FOUNDRY_PROJECT_ENDPOINT}/connections?api-version=v1`);
 */
export const foundryFetch: typeof fetch = async (input, init) => {
  const request = typeof input === "object" && "url" in input ? input : undefined;
  const url = new URL(request?.url ?? String(input));
  const config = readConfig();
  if (!config.projectEndpoint || !isUnder(url, config.projectEndpoint)) return fetch(input, init);
  requireProjectEndpoint(config);
  return traceModelCall(url, init?.body, () => projectFetch(url, request, init));
};

async function projectFetch(url: URL, request: Request | undefined, init: RequestInit | undefined): Promise<Response> {
  const headers = new Headers(init?.headers ?? request?.headers);
  for (const [name, value] of Object.entries(contextHeaders())) if (!headers.has(name)) headers.set(name, value);
  headers.delete(USER_ID_HEADER);
  if (url.pathname.includes("/protocols/a2a")) copyCorrelationToBaggage(headers);
  const tokens = tokensOf();
  headers.set("authorization", await tokens.authorization(init?.signal ?? request?.signal));

  const redirect = (init?.redirect ?? request?.redirect) === "error" ? "error" : "manual";
  const response = await fetch(request ?? url, { ...init, headers, redirect });
  if (response.status === 401) tokens.forget();
  return response;
}

/** The options that OpenAI-style clients take. */
export interface FoundryOpenAIOptions {
  baseURL: string;
  /** A placeholder, because clients insist on a key. `fetch` replaces it with a token. */
  apiKey: string;
  fetch: typeof fetch;
}

/**
 * Points an OpenAI-style client at the project's models. One client serves all requests.
 *
 * @example
 * const openai = new OpenAI(foundryOpenAI());
 */
export function foundryOpenAI(): FoundryOpenAIOptions {
  const baseURL = `${requireProjectEndpoint(readConfig())}/openai/v1`;
  return { baseURL, apiKey: "replaced-by-foundry-fetch", fetch: modelFetch };
}

/** Foundry's `/responses` is reported to refuse an input message without `type: "message"`, which OpenAI's takes. */
const modelFetch: typeof fetch = (input, init) => {
  const isResponses = /\/responses(\?|$)/.test(String(input));
  const body = isResponses && typeof init?.body === "string" ? objectIn(init.body) : undefined;
  const untyped = listAt(body, "input").filter((item) => isJsonObject(item) && item.role && !item.type);
  if (untyped.length === 0) return foundryFetch(input, init);
  for (const item of untyped) Object.assign(item as object, { type: "message" });
  const headers = new Headers(init?.headers);
  headers.delete("content-length");
  return foundryFetch(input, { ...init, headers, body: JSON.stringify(body) });
};
