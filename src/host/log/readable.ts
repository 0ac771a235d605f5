import { styleText } from "node:util";
import { escapeControls } from "./escape.js";

const LEVEL_COLORS = { warn: "yellow", error: "red", fatal: "red", info: "green" } as const;
// The same on every line, or a repeat of what the message says.
const LEFT_OUT = new Set([
  "agentName",
  "agentVersion",
  "requestId",
  "spanId",
  "method",
  "path",
  "status",
  "url",
  "routes",
]);

interface LoggedError {
  stack?: string;
  message?: string;
  cause?: unknown;
}

/** Formats one log record for a person at a terminal. */
export function readableLine(record: Record<string, unknown>, color: boolean): string {
  const { time, level, msg, err, ...fields } = record;
  const paint = (style: Parameters<typeof styleText>[0], text: string) => (color ? styleText(style, text) : text);
  const clock = new Date(String(time)).toTimeString().slice(0, 8);
  const label = paint(
    LEVEL_COLORS[level as keyof typeof LEVEL_COLORS] ?? "gray",
    String(level).toUpperCase().padEnd(5),
  );
  const pairs = Object.entries(fields)
    .filter(([name]) => !LEFT_OUT.has(name))
    .map(([name, value]) => ` ${name}=${JSON.stringify(value)}`)
    .join("");
  const text = printable(String(msg ?? ""));
  return `${paint("gray", clock)} ${label} ${text}${paint("gray", printable(pairs))}${errorLines(err)}\n`;
}

function errorLines(error: unknown): string {
  if (error === undefined || error === null) return "";
  const { stack, message, cause } = error as LoggedError;
  // A message can quote the caller, whose line breaks must not pass for the stack's.
  const said = String(message ?? error);
  const lines = String(stack ?? said)
    .replace(said, () => printable(said))
    .split("\n");
  return lines.map((line) => `\n    ${printable(line)}`).join("") + errorLines(cause);
}

/** A caller's text must not move the cursor, start a line of its own or reorder the line. */
function printable(text: string): string {
  const asHex = (character: string) => `\\x${character.charCodeAt(0).toString(16).padStart(2, "0")}`;
  return escapeControls(text.replace(/\p{Cc}/gu, asHex));
}
