import { isUtf8 } from "node:buffer";
import type { HttpMessage } from "../../inspector/view.js";

const KEPT_BYTES = 128 * 1024;

/** Keeps the start of a body in its record, as the body goes by. */
export function excerptInto(message: HttpMessage): { write(chunk: Uint8Array): void; end(): void } {
  const decoder = new TextDecoder("utf-8", { ignoreBOM: true });
  const kept: Uint8Array[] = [];
  let room = KEPT_BYTES;
  return {
    write(chunk) {
      const part = chunk.subarray(0, room);
      room -= part.length;
      message.whole &&= part.length === chunk.length;
      message.body += decoder.decode(part, { stream: true });
      if (message.whole) kept.push(part);
    },
    end() {
      message.whole &&= isUtf8(Buffer.concat(kept)) && !message.body.includes("\0");
    },
  };
}
