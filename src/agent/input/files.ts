import { getMimeType } from "hono/utils/mime";
import { mediaType } from "../../host/http/headers.js";
import type { AgentFile } from "../context.js";
import type { Agent } from "../define.js";
import { invalidInput } from "../errors.js";

/** A file whose type is the one that the caller declared, else the one that its name suggests. */
export function fileOf(content: Uint8Array | string, type: string | undefined, name?: string): AgentFile {
  return {
    ...(name && { name }),
    mediaType: mediaType(type || getMimeType(name?.toLowerCase() ?? "")) || "application/octet-stream",
    ...(typeof content === "string" ? { url: content } : { bytes: content }),
  };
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
