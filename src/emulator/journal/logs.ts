import { stripVTControlCharacters } from "node:util";
import { objectIn } from "../../host/fields.js";
import type { LogView } from "../../inspector/view.js";

/** Reads a line of a program's output: a JSON log record, or else plain text. */
export function readLogLine(line: string): LogView {
  const { level, msg, time: _time, ...fields } = (line.startsWith("{") && objectIn(line)) || {};
  if (typeof level === "string" && typeof msg === "string") return { time: Date.now(), level, message: msg, fields };
  return { time: Date.now(), level: "output", message: stripVTControlCharacters(line), fields: {} };
}
