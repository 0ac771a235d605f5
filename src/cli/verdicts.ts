import { paint, plain } from "./terminal.js";

export type Status = "pass" | "warning" | "error" | "skipped";

const LABELS = {
  pass: ["green", "ok"],
  warning: ["yellow", "warning"],
  error: ["red", "error"],
  skipped: ["gray", "skipped"],
} as const;
const INDENT = " ".repeat(9);

/** One result of `check` or `doctor`: its status in a margin, and any further lines under its first. */
export function verdictLines(status: Status, ...lines: string[]): string {
  const [colour, label] = LABELS[status];
  return paint(colour, label.padEnd(INDENT.length)) + plain(lines.join("\n")).replaceAll("\n", `\n${INDENT}`);
}

/** Such as "1 error, 2 warnings". */
export function tally(statuses: Status[]): string {
  const count = (wanted: Status) => {
    const { length } = statuses.filter((status) => status === wanted);
    return `${length} ${wanted}${length === 1 ? "" : "s"}`;
  };
  return `${count("error")}, ${count("warning")}`;
}
