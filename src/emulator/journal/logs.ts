import { stripVTControlCharacters } from "node:util";
import { objectIn, textAt, valueAt } from "../../host/fields.js";
import type { LogView } from "../../inspector/view.js";

/** Reads a line of a program's output: a JSON log record, or else plain text. */
export function readLogLine(line: string): LogView {
  const { level, msg, time: _time, ...fields } = (line.startsWith("{") && objectIn(line)) || {};
  if (typeof level === "string" && typeof msg === "string") return { time: Date.now(), level, message: msg, fields };
  return { time: Date.now(), level: "output", message: stripVTControlCharacters(line), fields: {} };
}

/** A line for a person: a record's message, with its error's `stack` or `message` and the causes. */
export function logText({ level, message, fields }: LogView, detail: "stack" | "message"): string {
  const lines = [level === "output" ? message : `${level}: ${message}`];
  for (let error = valueAt(fields, ["err"]); error; error = valueAt(error, ["cause"])) {
    const said = typeof error === "string" ? error : textAt(error, detail);
    if (said) lines.push(said);
  }
  return lines.join("\n");
}
