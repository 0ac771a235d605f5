import { ignoring } from "../../../storage/backend.js";
import { StateStore } from "../../../storage/state-store.js";
import { entropy } from "../wire/ids.js";
import type { ResponseStore } from "./store.js";

// JSON takes at most six bytes for a UTF-16 unit, so a piece always fits into an item's 1 MB.
const PIECE_LENGTH = 170_000;

/** The start of a value, and the keys of the items that hold the rest. */
interface Piece {
  text: string;
  rest?: string[];
}

/** Values of any length in a `StateStore`, which locally is files. It is the default store of a local run. */
export function fileStore(name: string): ResponseStore {
  const pieces = new StateStore<Piece>(name, { itemTtlSeconds: -1 });
  const deleteAll = (keys: string[] = []) => Promise.all(keys.map((key) => pieces.delete(key)));
  return {
    async get(key) {
      const first = await pieces.get(key);
      const rest = await Promise.all(first?.value.rest?.map((next) => pieces.get(next)) ?? []);
      const all = [first, ...rest];
      // A piece is missing only while the value is being deleted.
      return all.every((piece) => piece !== undefined) ? all.map(({ value }) => value.text).join("") : undefined;
    },
    async create(key, value) {
      const rest: string[] = [];
      let created: unknown;
      try {
        for (let start = PIECE_LENGTH; start < value.length; start += PIECE_LENGTH) {
          const next = entropy();
          await pieces.create(next, { text: value.slice(start, start + PIECE_LENGTH) });
          rest.push(next);
        }
        // Written last, so that a value is there whole or not at all.
        created = await pieces.create(key, { text: value.slice(0, PIECE_LENGTH), rest }).catch(ignoring("conflict"));
        return created !== undefined;
      } finally {
        if (!created) await deleteAll(rest);
      }
    },
    async delete(key) {
      const first = await pieces.get(key);
      await pieces.delete(key);
      await deleteAll(first?.value.rest);
    },
  };
}
