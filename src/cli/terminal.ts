import { stripVTControlCharacters, styleText } from "node:util";

type Style = "red" | "yellow" | "green" | "cyan" | "gray" | "bold";

/** Colours text for a stream that is a terminal, unless `NO_COLOR` is set. */
export function paint(style: Style, text: string, stream: NodeJS.WriteStream = process.stdout): string {
  return stream.isTTY && !process.env.NO_COLOR ? styleText(style, text, { validateStream: false }) : text;
}

/** Another party's text, unable to move the cursor, retitle the window or reorder a line. Newlines and tabs stay. */
export function plain(text: string): string {
  return stripVTControlCharacters(text).replace(/[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]/gu, "");
}

/** Text as one word of a command that the user will paste into a shell. */
export function shellWord(text: string): string {
  const word = plain(text);
  if (/^[\w./:@=-]+$/.test(word)) return word;
  // Double quotes work in Windows' shells too.
  return /["$`!\\]/.test(word) ? `'${word.replaceAll("'", "'\\''")}'` : `"${word}"`;
}

/** Writes a line of the result. */
export function print(line = ""): void {
  process.stdout.write(`${line}\n`);
}

/** Writes a line that is no part of the result, so that a pipe does not get it. */
export function note(line: string): void {
  process.stderr.write(`${paint("gray", plain(line), process.stderr)}\n`);
}

export function printError(message: string): void {
  process.stderr.write(`${paint("red", "error", process.stderr)}: ${plain(message)}\n`);
}

/** Writes the result as JSON. `JSON.stringify` alone leaves in the C1 controls, which terminals obey. */
export function printJson(value: unknown): void {
  const escaped = (character: string) => `\\u00${character.charCodeAt(0).toString(16)}`;
  print(JSON.stringify(value, undefined, 2).replace(/[\x7f-\x9f]/g, escaped));
}

const FRAMES = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
const CLEAR_LINE = "\r\x1b[2K";

/** Shows on standard error that a step is under way: a spinner at a terminal, one line elsewhere. Returns its stop. */
export function showProgress(label: string): () => void {
  if (!process.stderr.isTTY || process.env.NO_COLOR || process.env.TERM === "dumb") {
    note(`${label}...`);
    return () => {};
  }
  const started = performance.now();
  let frame = 0;
  let timer: NodeJS.Timeout | undefined = setInterval(() => {
    const seconds = Math.floor((performance.now() - started) / 1000);
    const line = `${FRAMES[frame++ % FRAMES.length]} ${plain(label)}${seconds > 1 ? ` (${seconds} s)` : ""}`;
    // A line that wraps could not be cleared.
    process.stderr.write(CLEAR_LINE + line.slice(0, (process.stderr.columns || 80) - 1));
  }, 80);
  return () => {
    if (timer) process.stderr.write(CLEAR_LINE);
    clearInterval(timer);
    timer = undefined;
  };
}

export async function withProgress<T>(label: string, work: () => Promise<T>): Promise<T> {
  const stop = showProgress(label);
  try {
    return await work();
  } finally {
    stop();
  }
}
