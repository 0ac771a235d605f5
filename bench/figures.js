export function percentile(values, rank) {
  return values.toSorted((a, b) => a - b)[Math.floor(((values.length - 1) * rank) / 100)];
}

/** Measures each contender in turn, round after round, and gives the median of each of its figures. */
export async function inTurn(rounds, contenders, measure) {
  const runs = contenders.map(() => []);
  for (let round = 0; round < rounds; round++) {
    for (const [index, contender] of contenders.entries()) runs[index].push(await measure(contender));
  }
  const median = (results, name) =>
    percentile(
      results.map((result) => result[name]),
      50,
    );
  return runs.map((results) =>
    Object.fromEntries(Object.keys(results[0]).map((name) => [name, median(results, name)])),
  );
}

export function show(value) {
  return value.toLocaleString("en", value >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 });
}

export const mebibytes = (bytes) => `${show(bytes / 2 ** 20)} MiB`;

export function report(text) {
  console.log(`  ${text}`);
}

/** A missed target is shown with its figure, and makes the run exit 1. */
export function target(isMet, text) {
  report(`${isMet ? "met   " : "MISSED"} ${text}`);
  if (!isMet) process.exitCode = 1;
}
