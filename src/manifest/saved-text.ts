import { getBOMEncoding } from "@exodus/bytes/encoding-lite.js";

/** Text as an editor or a shell saved it, which on Windows can be UTF-16. Throws for bytes that are not Unicode. */
export function savedText(bytes: Uint8Array): string {
  return new TextDecoder(getBOMEncoding(bytes) ?? "utf-8", { fatal: true }).decode(bytes);
}
