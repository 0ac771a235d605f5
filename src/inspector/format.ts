import { valueAt } from "../host/fields.js";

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

export function size(bytes: number): string {
  if (bytes < 1024) return `${bytes} B`;
  return bytes < 1024 * 1024 ? `${Math.round(bytes / 1024)} KiB` : `${(bytes / 1024 / 1024).toFixed(1)} MiB`;
}

/** An error of a log record and each of its causes, outermost first. */
export function causesOf(error: unknown): string[] {
  if (!error) return [];
  const [type, code, message] = ["type", "code", "message"].map((field) => valueAt(error, [field]));
  const name = [type, !String(message).includes(String(code)) && code].filter(Boolean).join(" ");
  const own = typeof error === "string" ? error : [name, message].filter(Boolean).join(": ");
  const causes = causesOf(valueAt(error, ["cause"]));
  // A step's error is thrown again as a copy, whose cause is the original.
  return causes[0] === own ? causes : [own || show(error), ...causes];
}

export const PROTOCOL_LABELS = { a2a: "A2A", responses: "Responses", invocations: "Invocations" } as const;
