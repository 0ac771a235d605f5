import { unescape as percentDecoded } from "node:querystring";
import type { Agent } from "../../agent/define.js";
import { fileOf, takesFile } from "../../agent/input/files.js";
import { type Sent, textOf } from "../../agent/input/input.js";
import { HostError } from "../../host/errors.js";
import { refuseCompressed } from "../../host/http/body-text.js";
import type { Exchange } from "../../host/http/exchange.js";
import { mediaType } from "../../host/http/headers.js";
import { tooManyValues } from "../../host/json.js";

// curl labels whatever it sends as a form, unless it is told otherwise.
const ALWAYS_INPUT = /^(|text\/plain|application\/json|application\/x-www-form-urlencoded)$/;
const TEXT = /^text\/|[/+](json|xml|yaml)$/;

/** The body as a message: text or JSON, one file, or a multipart form with both. */
export async function readSent(exchange: Exchange, agent: Agent): Promise<Sent> {
  const type = mediaType(exchange.headers["content-type"]);
  refuseCompressed(exchange.headers);
  if (type === "multipart/form-data") return readForm(exchange);
  const name = fileName(exchange.headers["content-disposition"]);
  const isUnlabelled = type === "" || type === "application/x-www-form-urlencoded";
  if ((name && isUnlabelled) || (!ALWAYS_INPUT.test(type) && (takesFile(agent, type) || !TEXT.test(type)))) {
    return { parts: [], files: [fileOf(await exchange.bytes(), isUnlabelled ? undefined : type, name)] };
  }
  const text = await exchange.text();
  // Whoever sends "Hello" as JSON does not mean the quotes.
  const isString = type === "application/json" && /^\s*"/.test(text);
  return { parts: [isString ? { data: await exchange.json() } : { text }], files: [] };
}

/** The name in a `Content-Disposition` header. */
function fileName(disposition?: string): string | undefined {
  if (!disposition) return undefined;
  const encoded = /;\s*filename\*=utf-8'[^']*'([^;\s]+)/i.exec(disposition)?.[1];
  const [, quoted, bare] = /;\s*filename=(?:"([^"]*)"|([^;\s]+))/i.exec(disposition) ?? [];
  return encoded ? percentDecoded(encoded) : (quoted ?? bare);
}

async function readForm(exchange: Exchange): Promise<Sent> {
  const contentType = exchange.headers["content-type"] as string;
  const bytes = await exchange.bytes();
  const body = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  checkFieldCount(body, contentType, exchange.limits.jsonValues);
  const form = await new Response(bytes, { headers: { "content-type": contentType } }).formData().catch(() => {
    throw new HostError("invalid_body", "The request body is not a valid multipart form.");
  });
  const sent: Sent = { parts: [], files: [] };
  for (const field of form.values()) {
    if (typeof field === "string") sent.parts.push({ text: field });
    // A browser sends a file field that was left empty as a file with no name and no bytes.
    else if (field.name || field.size > 0) {
      sent.files.push(fileOf(new Uint8Array(await field.arrayBuffer()), field.type, field.name));
    }
  }
  // The parser puts this character in the place of bytes that it cannot decode.
  if (textOf(sent).includes("\uFFFD") && !body.includes("\uFFFD")) {
    throw new HostError("invalid_body", "A field of the form is not UTF-8 text.");
  }
  return sent;
}

// A parsed field takes as much memory as this many JSON values.
const VALUES_PER_FIELD = 10;

function checkFieldCount(body: Buffer, contentType: string, limit: number): void {
  const [, quoted, bare] = /;\s*boundary=(?:"([^"]+)"|([^;\s]+))/i.exec(contentType) ?? [];
  const delimiter = `\r\n--${quoted ?? bare ?? ""}`;
  let values = 0;
  for (let at = body.indexOf(delimiter); at >= 0; at = body.indexOf(delimiter, at + 1)) {
    values += VALUES_PER_FIELD;
    if (values > limit) throw tooManyValues(limit);
  }
}
