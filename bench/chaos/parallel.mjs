/** Calls `work` this many times at once. */
export function inParallel(length, work) {
  return Promise.all(Array.from({ length }, work));
}
