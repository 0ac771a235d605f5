import { randomFillSync } from "node:crypto";

const ID_BYTES = 16;
// A call needs several ids, and asking the system for each one costs it a twentieth of its time.
const pool = Buffer.alloc(256 * ID_BYTES);
let used = pool.length;

/** 32 random hex digits. */
export function randomHex(): string {
  if (used === pool.length) {
    randomFillSync(pool);
    used = 0;
  }
  used += ID_BYTES;
  return pool.toString("hex", used - ID_BYTES, used);
}
