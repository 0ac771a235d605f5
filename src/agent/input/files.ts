import { getMimeType, mimes } from "hono/utils/mime";
import { mediaType } from "../../host/http/headers.js";
import type { AgentFile } from "../context.js";
import type { Agent } from "../define.js";
import { invalidInput } from "../errors.js";

const UNKNOWN_TYPE = "application/octet-stream";
const OFFICE = "application/vnd.openxmlformats-officedocument";
// Hono's list is for web sites, and lacks the documents that people give to agents.
const TYPES_BY_EXTENSION = {
  ...mimes,
  doc: "application/msword",
  docx: `${OFFICE}.wordprocessingml.document`,
  heic: "image/heic",
  jsonl: "application/jsonl",
  m4a: "audio/mp4",
  md: "text/markdown",
  pptx: `${OFFICE}.presentationml.presentation`,
  tsv: "text/tab-separated-values",
  wav: "audio/wav",
  xls: "application/vnd.ms-excel",
  xlsx: `${OFFICE}.spreadsheetml.sheet`,
  yaml: "application/yaml",
  yml: "application/yaml",
};

/**
 * A file from its bytes or its URL. A data URL becomes bytes. The type is the first that says something: the declared
 * one, the data URL's, and the one that the name or the URL's path suggests.
 */
export function fileOf(content: Uint8Array | string, declared: string | undefined, name?: string): AgentFile {
  const inline = typeof content === "string" ? readDataUrl(content) : { bytes: content, type: undefined };
  const url = inline ? undefined : String(content);
  const path = url && URL.canParse(url) ? new URL(url).pathname : undefined;
  const types = [declared, inline?.type, typeOfName(name), typeOfName(path)].map(mediaType);
  const isVague = (type: string) => !type || type === UNKNOWN_TYPE || type.endsWith("/*");
  const range = types.find((type) => type.endsWith("/*"))?.slice(0, -1) ?? "";
  const exact = types.find((type) => !isVague(type) && (range === "*/" || type.startsWith(range)));
  return {
    ...(name && { name }),
    mediaType: exact ?? (range ? `${range}*` : UNKNOWN_TYPE),
    ...(inline ? { bytes: inline.bytes } : { url }),
  };
}

function typeOfName(name = ""): string | undefined {
  const type = getMimeType(name.trim().toLowerCase(), TYPES_BY_EXTENSION);
  // "a.constructor" finds a function.
  return typeof type === "string" ? type : undefined;
}

export function isDataUrl(text: string): boolean {
  return /^data:/i.test(text);
}

function readDataUrl(url: string): { bytes: Uint8Array; type: string } | undefined {
  if (!isDataUrl(url)) return undefined;
  const comma = url.indexOf(",");
  if (comma < 0) throw invalidInput("The input has a file whose data URL has no comma before its data.");
  const type = url.slice("data:".length, comma);
  const data = url.slice(comma + 1);
  const bytes = data.includes("%") ? unescapeBytes(data) : undefined;
  if (!/;\s*base64\s*$/i.test(type)) return { bytes: bytes ?? Buffer.from(data), type };
  return { bytes: decodeBase64(bytes?.toString() ?? data), type };
}

/** Unlike `decodeURIComponent`, this takes bytes that are not UTF-8. */
function unescapeBytes(text: string): Buffer {
  return Buffer.from(unescape(Buffer.from(text).toString("latin1")), "latin1");
}

export function decodeBase64(text: string): Uint8Array {
  // Node's decoder would skip what is not base64, or stop at padding, and hand the agent a damaged file.
  if (/[^\w+/=\s-]|=\s*[\w+/-]/.test(text)) throw invalidInput("The input has a file whose data is not base64.");
  return Buffer.from(text, "base64");
}

export function takesFile({ fileTypes = [] }: Agent, type: string): boolean {
  const ranges = [type, `${type.split("/", 1)[0]}/*`, "*/*"];
  return fileTypes.some((range) => ranges.includes(range.toLowerCase()));
}

export function checkFiles(agent: Agent, files: readonly AgentFile[]): void {
  const refused = files.find((file) => !takesFile(agent, file.mediaType));
  if (!refused) return;
  const taken = agent.fileTypes?.length ? `only files of type ${agent.fileTypes.join(", ")}` : "no files";
  throw invalidInput(`The input has a file of type ${refused.mediaType.slice(0, 100)}, but this agent takes ${taken}.`);
}
