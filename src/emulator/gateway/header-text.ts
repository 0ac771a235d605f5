// Node reads a header's bytes as Latin-1. A terminal sends UTF-8 there, and `fetch` sends Latin-1.
import { isUtf8 } from "node:buffer";
import type { HeaderMap } from "../../host/http/headers.js";

const SECRET_HEADER = /^(authorization|cookie|proxy-authorization|(x-)?api-key)$/;

/** Whether a header's bytes are not UTF-8. */
export function isLatin1(value: string): boolean {
  return !isUtf8(Buffer.from(value, "latin1"));
}

/** The text that the sender of a header meant. */
export function headerText(value: string): string {
  return isLatin1(value) ? value : Buffer.from(value, "latin1").toString();
}

/** A text as a header's value: Latin-1 if that can hold it, since servers read it so, and otherwise UTF-8. */
export function headerValue(text: string): string {
  return /[\u0100-\uffff]/.test(text) ? Buffer.from(text).toString("latin1") : text;
}

/** Headers as text, without those that hold a secret. */
export function shownHeaders(headers: HeaderMap): Record<string, string> {
  const shown = Object.entries(headers).filter(([name]) => !SECRET_HEADER.test(name));
  return Object.fromEntries(shown.map(([name, value]) => [name, headerText(String(value))]));
}
