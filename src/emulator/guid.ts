import { createHash } from "node:crypto";

/** A GUID that is always the same for one text. */
export function guidFor(text: string): string {
  return `00000000-0000-4000-8000-${createHash("sha256").update(text).digest("hex").slice(0, 12)}`;
}
