export function percentile(values, rank) {
  return values.toSorted((a, b) => a - b)[Math.floor(((values.length - 1) * rank) / 100)];
}

/** Measures each contender in turn, round after round, and gives the median of each of its figures, and its `rounds`. */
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
  return runs.map((results) => ({
    ...Object.fromEntries(Object.keys(results[0]).map((name) => [name, median(results, name)])),
    rounds: results,
  }));
}

/** The median of each round's ratio of two rates. Their own medians can be from times when the machine's speed differed. */
export function leadOf(one, other) {
  const ratios = one.rounds.map(({ rate }, round) => rate / other.rounds[round].rate);
  return percentile(ratios, 50);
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
