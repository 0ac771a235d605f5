import { isAscii } from "node:buffer";
import { HostError } from "../errors.js";
import type { HeaderMap } from "./headers.js";

const utf8 = new TextDecoder("utf-8", { fatal: true });
const CHARSET = /;\s*charset\s*=\s*"?([\w.:-]{1,40})/i;

/** A body as text. Anything but UTF-8 is refused with its cause. */
export function decodeText(bytes: Uint8Array, headers: HeaderMap = {}): string {
  refuseCompressed(headers);
  const charset = CHARSET.exec(headers["content-type"] ?? "")?.[1];
  if (isUtf16(bytes)) throw undecodable("is UTF-16 or UTF-32. Send it as UTF-8");
  // ASCII is the same in UTF-8, and some clients label all that they send as ISO-8859-1.
  if (charset && !/^(utf-?8|(us-)?ascii)$/i.test(charset) && !isAscii(bytes)) {
    throw undecodable(`has the charset ${charset}. Send it as UTF-8`);
  }
  try {
    return utf8.decode(bytes);
  } catch {
    throw undecodable("is not UTF-8 text");
  }
}

export function refuseCompressed(headers: HeaderMap): void {
  const encoding = headers["content-encoding"];
  if (!encoding || /^(identity|utf-?8)$/i.test(encoding)) return;
  throw undecodable(`has Content-Encoding: ${encoding.slice(0, 40)}, which is not supported. Send it uncompressed`);
}

/** Without a byte-order mark it can be valid UTF-8, with a zero beside each letter. */
function isUtf16(bytes: Uint8Array): boolean {
  const [first, second] = bytes;
  return first === 0 || second === 0 || (first === 0xff && second === 0xfe) || (first === 0xfe && second === 0xff);
}

function undecodable(cause: string): HostError {
  return new HostError("invalid_body", `The request body ${cause}.`);
}
