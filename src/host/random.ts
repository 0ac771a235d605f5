import { randomFillSync } from "node:crypto";

const ID_BYTES = 16;
// A call needs several ids, and asking the system for each one costs it a twentieth of its time.
const pool = Buffer.alloc(256 * ID_BYTES);
let used = pool.length;

function nextId(): number {
  if (used === pool.length) {
    randomFillSync(pool);
    used = 0;
  }
  used += ID_BYTES;
  return used - ID_BYTES;
}

/** 32 random hex digits. */
export function randomHex(): string {
  const at = nextId();
  return pool.toString("hex", at, at + ID_BYTES);
}

const DIGITS = Buffer.from("0123456789abcdef");
const PLACES = [0, 2, 4, 6, 9, 11, 14, 16, 19, 21, 24, 26, 28, 30, 32, 34];
const uuid = Buffer.alloc(36, "-");

/** A version 4 UUID in one piece. Node joins its own from twenty, which each header and log line then has to copy. */
export function randomUuid(): string {
  const at = nextId();
  pool[at + 6] = ((pool[at + 6] as number) & 0x0f) | 0x40;
  pool[at + 8] = ((pool[at + 8] as number) & 0x3f) | 0x80;
  for (let index = 0; index < ID_BYTES; index++) {
    const byte = pool[at + index] as number;
    const place = PLACES[index] as number;
    uuid[place] = DIGITS[byte >> 4] as number;
    uuid[place + 1] = DIGITS[byte & 15] as number;
  }
  return uuid.toString("latin1");
}
