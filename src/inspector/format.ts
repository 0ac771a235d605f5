export function duration(milliseconds: number): string {
  if (milliseconds < 1) return "<1 ms";
  return milliseconds < 1000 ? `${Math.round(milliseconds)} ms` : `${(milliseconds / 1000).toFixed(2)} s`;
}

export function clockTime(time: number): string {
  return new Date(time).toTimeString().slice(0, 8);
}

export function shortId(id: string): string {
  return id.length > 12 ? id.slice(0, 8) : id;
}

/** A value as text. */
export function show(value: unknown): string {
  return typeof value === "string" ? value : (JSON.stringify(value, undefined, 2) ?? "");
}

export const PROTOCOL_LABELS = { a2a: "A2A", responses: "Responses", invocations: "Invocations" } as const;
