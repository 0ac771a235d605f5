import { logText, readLogLine } from "../../../emulator/journal/logs.js";
import { keepLatest, shorten } from "../../../emulator/recent.js";

const ENTRIES = 20;
const ENTRY_LENGTH = 2048;

/** The latest that an agent wrote, without the log records that only repeat another or report routine. */
export class Output {
  readonly #entries: string[] = [];

  get text(): string {
    return this.#entries.join("\n").trim();
  }

  add(line: string): void {
    const log = readLogLine(line);
    const entry = shorten(logText(log, "message"), ENTRY_LENGTH);
    const isNoise = ["trace", "debug", "info"].includes(log.level) || this.#entries.includes(entry);
    if (log.level === "output" || !isNoise) keepLatest(this.#entries, entry, ENTRIES);
  }
}
