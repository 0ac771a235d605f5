// What the text of valid JSON says and its parsed value does not: all the digits of a number, and repeated keys.

/** The keys and indexes that lead to a value. A walk reuses one array, so copy it to keep it. */
export type JsonPath = readonly (string | number)[];

/** Something that `JSON.parse` changes or drops without a word. */
export interface Loss {
  kind: "number" | "key";
  /** Written for the caller. It quotes the number or the key. */
  message: string;
}

export interface JsonVisitor {
  onLoss(loss: Loss, path: JsonPath): void;
  /** Called at the end of each value, with its place in the text. */
  onValue?(path: JsonPath, start: number, end: number): void;
}

const SCALAR = /[\w.+-]+/y;

/** Walks text that is known to be valid JSON. */
export function walkJson(text: string, { onLoss, onValue }: JsonVisitor): void {
  const path: (string | number)[] = [];
  const open: { start: number; keys: Set<string> | undefined }[] = [];
  let isAtKey = false;
  for (let start = 0, end = 1; start < text.length; start = end++) {
    const character = text[start] as string;
    if (character <= " " || character === ":") continue;
    if (character === "{" || character === "[") {
      isAtKey = character === "{";
      open.push({ start, keys: isAtKey ? new Set() : undefined });
      path.push(0);
    } else if (character === "}" || character === "]") {
      isAtKey = false;
      path.pop();
      const opened = open.pop();
      onValue?.(path, opened?.start ?? 0, end);
    } else if (character === ",") {
      isAtKey = open.at(-1)?.keys !== undefined;
      if (!isAtKey) path.push(Number(path.pop()) + 1);
    } else if (character !== '"') {
      SCALAR.lastIndex = start;
      const scalar = SCALAR.exec(text)?.[0] ?? character;
      end = start + scalar.length;
      if (character <= "9" && !isExact(scalar)) onLoss(changedNumber(scalar), path);
      onValue?.(path, start, end);
    } else if (isAtKey) {
      end = endOfString(text, start);
      const written = text.slice(start + 1, end - 1);
      const key: string = written.includes("\\") ? JSON.parse(`"${written}"`) : written;
      const keys = open.at(-1)?.keys;
      path.pop();
      if (keys?.has(key)) onLoss(repeatedKey(key), path);
      path.push(key);
      keys?.add(key);
      isAtKey = false;
    } else {
      end = endOfString(text, start);
      onValue?.(path, start, end);
    }
  }
}

/** The index after the string that opens at `start`, or the text's length if it never closes. */
export function endOfString(text: string, start: number): number {
  for (let quote = text.indexOf('"', start + 1); quote >= 0; quote = text.indexOf('"', quote + 1)) {
    let backslashes = 0;
    while (text[quote - backslashes - 1] === "\\") backslashes++;
    if (backslashes % 2 === 0) return quote + 1;
  }
  return text.length;
}

/** Whether the number comes back with the digits that it was written with. */
function isExact(written: string): boolean {
  if (written.length <= 15 && !/e/i.test(written)) return true;
  const value = Number(written);
  if (!Number.isFinite(value)) return false;
  const digits = significantDigits(written);
  if (digits === significantDigits(String(value))) return true;
  // C's "%.17g" writes 0.1 as 0.10000000000000001, which is the same double.
  return !Number.isInteger(value) && digits === significantDigits(value.toPrecision(17));
}

function significantDigits(number: string): string {
  return /[1-9](\d*[1-9])?/.exec(number.replace(/\.|e.*/gi, ""))?.[0] ?? "";
}

function changedNumber(written: string): Loss {
  const message = `The number ${cut(written)} cannot be read exactly. Send it as a string, or with fewer digits.`;
  return { kind: "number", message };
}

function repeatedKey(key: string): Loss {
  return { kind: "key", message: `The key ${JSON.stringify(cut(key))} is in one JSON object twice. Send it once.` };
}

function cut(text: string): string {
  return text.length > 100 ? `${text.slice(0, 100)}...` : text;
}
