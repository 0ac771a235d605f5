import { randomUUID } from "node:crypto";
import { ignoring } from "./backend.js";
import { MAX_VALUE_BYTES } from "./limits.js";
import type { StateStore } from "./state-store.js";

/** The start of a text, and the keys of the items that hold the rest. */
export interface Piece {
  text: string;
  rest?: string[];
}

/** A stored text. Its age is on the store's clock, and `undefined` if the store has none. */
export interface StoredText {
  text: string;
  ageMilliseconds?: number | undefined;
}

// Leaves room in the first item for the keys of the others.
const PIECE_BYTES = MAX_VALUE_BYTES - 64 * 1024;
const CONCURRENT_WRITES = 8;

/**
 * Texts of any length over a store's items. The pieces are written first, so a text is there whole or not at all.
 *
 * @example
 * const reports = new LargeValues(() => new StateStore("reports"));
 * await reports.put("2026", text);
 */
export class LargeValues {
  readonly #open: () => StateStore<Piece>;
  #opened: StateStore<Piece> | undefined;

  /** @param open Is called at the first use, because a host that stores nothing needs no storage settings. */
  constructor(open: () => StateStore<Piece>) {
    this.#open = open;
  }

  async get(key: string): Promise<StoredText | undefined> {
    const first = await this.#items.get(key);
    if (!first) return undefined;
    const rest = await Promise.all(first.value.rest?.map((next) => this.#items.get(next)) ?? []);
    // A piece is missing only while the text is being deleted, or is expiring.
    if (!rest.every((piece) => piece !== undefined)) return undefined;
    return {
      text: first.value.text + rest.map(({ value }) => value.text).join(""),
      ageMilliseconds: first.observedAt && first.observedAt.getTime() - first.updatedAt.getTime(),
    };
  }

  /** Stores a text unless the key has one, and tells whether it did. */
  async create(key: string, text: string): Promise<boolean> {
    const first = await this.#storeRest(text);
    if (await this.#items.create(key, first).catch(ignoring("conflict"))) return true;
    await this.#deleteRest(first);
    return false;
  }

  async put(key: string, text: string): Promise<void> {
    const [before, first] = await Promise.all([this.#items.get(key), this.#storeRest(text)]);
    await this.#items.put(key, first);
    await this.#deleteRest(before?.value);
  }

  async delete(key: string): Promise<void> {
    const before = await this.#items.get(key);
    await this.#items.delete(key);
    await this.#deleteRest(before?.value);
  }

  get #items(): StateStore<Piece> {
    this.#opened ??= this.#open();
    return this.#opened;
  }

  /** Stores all pieces but the first, which it returns. */
  async #storeRest(text: string): Promise<Piece> {
    const [first = "", ...others] = piecesOf(text);
    if (others.length === 0) return { text: first };
    const rest: string[] = [];
    for (let start = 0; start < others.length; start += CONCURRENT_WRITES) {
      const writes = others.slice(start, start + CONCURRENT_WRITES).map((piece) => {
        const key = randomUUID();
        rest.push(key);
        return this.#items.put(key, { text: piece });
      });
      await Promise.all(writes);
    }
    return { text: first, rest };
  }

  async #deleteRest(first: Piece | undefined): Promise<void> {
    await Promise.all(first?.rest?.map((key) => this.#items.delete(key)) ?? []);
  }
}

function* piecesOf(text: string): Generator<string> {
  // JSON takes at most six bytes for a UTF-16 unit.
  const safeLength = PIECE_BYTES / 6;
  for (let start = 0; start < text.length; ) {
    let piece = text.slice(start, start + PIECE_BYTES * 0.9);
    while (piece.length > safeLength && Buffer.byteLength(JSON.stringify(piece)) > PIECE_BYTES) {
      piece = piece.slice(0, piece.length / 2);
    }
    // A store need not keep half of a surrogate pair.
    if (/[\ud800-\udbff]/.test(piece.slice(-1)) && piece.length > 1) piece = piece.slice(0, -1);
    start += piece.length;
    yield piece;
  }
}
