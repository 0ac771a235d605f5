import { createHash } from "node:crypto";

/** A sequence of choices that depends only on its name. */
export function randomFrom(name) {
  let drawn = 0;
  const next = () => createHash("sha256").update(`${name}:${drawn++}`).digest().readUInt32BE() / 2 ** 32;
  const between = (least, most) => least + Math.floor(next() * (most - least + 1));
  return {
    between,
    chance: (probability) => next() < probability,
    pick: (items) => items[between(0, items.length - 1)],
    shuffled: (items) =>
      items
        .map((item) => ({ item, rank: next() }))
        .sort((a, b) => a.rank - b.rank)
        .map(({ item }) => item),
  };
}
