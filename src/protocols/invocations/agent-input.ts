import type { Agent } from "../../agent/define.js";
import { fileOf, takesFile } from "../../agent/input/files.js";
import type { Sent } from "../../agent/input/input.js";
import { HostError } from "../../host/errors.js";
import type { Exchange } from "../../host/http/exchange.js";
import { mediaType } from "../../host/http/headers.js";

// curl labels whatever it sends as a form, unless it is told otherwise.
const ALWAYS_INPUT = /^(|text\/plain|application\/json|application\/x-www-form-urlencoded)$/;
const TEXT = /^text\/|[/+](json|xml|yaml)$/;

/** The body as a message: text or JSON, one file, or a multipart form with both. */
export async function readSent(exchange: Exchange, agent: Agent): Promise<Sent> {
  const type = mediaType(exchange.headers["content-type"]);
  if (type === "multipart/form-data") return readForm(exchange);
  if (!ALWAYS_INPUT.test(type) && (takesFile(agent, type) || !TEXT.test(type))) {
    return { parts: [], files: [fileOf(await exchange.bytes(), type)] };
  }
  const text = await exchange.text();
  // Whoever sends "Hello" as JSON does not mean the quotes.
  const isString = type === "application/json" && /^\s*"/.test(text);
  return { parts: [isString ? { data: await exchange.json() } : { text }], files: [] };
}

async function readForm(exchange: Exchange): Promise<Sent> {
  const headers = { "content-type": exchange.headers["content-type"] as string };
  const form = await new Response(await exchange.bytes(), { headers }).formData().catch(() => {
    throw new HostError("invalid_body", "The request body is not a valid multipart form.");
  });
  const sent: Sent = { parts: [], files: [] };
  for (const field of form.values()) {
    if (typeof field === "string") sent.parts.push({ text: field });
    else sent.files.push(fileOf(new Uint8Array(await field.arrayBuffer()), field.type, field.name));
  }
  return sent;
}
