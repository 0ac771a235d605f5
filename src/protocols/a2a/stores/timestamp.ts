const RFC_3339 = /^(\d{4}-\d\d-\d\d)T(\d\d:\d\d:\d\d)(?:\.(\d{1,9}))?(Z|[+-]\d\d:\d\d)$/i;
const SECOND = 1_000_000_000n;

/** Nanoseconds since 1970, or `undefined` for anything but a real date and time with a zone. */
export function nanosecondsOf(timestamp: string | undefined): bigint | undefined {
  const [, day, time, fraction = "", zone] = RFC_3339.exec(timestamp ?? "") ?? [];
  const milliseconds = Date.parse(`${day}T${time}${zone?.toUpperCase()}`);
  // `Date.parse` turns 30 February into a day in March.
  if (Number.isNaN(milliseconds) || new Date(`${day}`).getUTCDate() !== Number(day?.slice(8))) return undefined;
  return BigInt(milliseconds) * 1_000_000n + BigInt(fraction.padEnd(9, "0"));
}

/** Whole seconds, and the nanoseconds after them. Those are never negative, not even before 1970. */
export function splitSeconds(nanoseconds: bigint): [bigint, bigint] {
  const rest = ((nanoseconds % SECOND) + SECOND) % SECOND;
  return [(nanoseconds - rest) / SECOND, rest];
}

/** In UTC, with 3, 6 or 9 decimals. It throws for a time that `Date` cannot hold. */
export function timestampOf(nanoseconds: bigint): string {
  const [seconds, rest] = splitSeconds(nanoseconds);
  const decimals = String(rest).padStart(9, "0");
  return new Date(Number(seconds) * 1000).toISOString().replace(".000", `.${decimals.replace(/(000){1,2}$/, "")}`);
}
