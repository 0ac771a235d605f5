import { getBOMEncoding } from "@exodus/bytes/encoding-lite.js";

/** Text as an editor or a shell saved it, which on Windows can be UTF-16. Throws for bytes that are not Unicode. */
export function savedText(bytes: Uint8Array): string {
  return new TextDecoder(getBOMEncoding(bytes) ?? "utf-8", { fatal: true }).decode(bytes);
}

/** The bytes of a text, in the encoding and with the byte-order mark of the file that it replaces. */
export function savedAs(text: string, original: Uint8Array): Buffer {
  const encoding = getBOMEncoding(original);
  if (!encoding) return Buffer.from(text);
  const bytes = Buffer.from(`\uFEFF${text}`, encoding === "utf-8" ? "utf8" : "utf16le");
  return encoding === "utf-16be" ? bytes.swap16() : bytes;
}
