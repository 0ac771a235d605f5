import type { CallDetail } from "./view.js";

// curl or the browser made these, and curl makes its own.
const OWN_HEADER =
  /^(host|connection|content-length|transfer-encoding|expect|accept-(encoding|language)|origin|referer|user-agent|sec-.*|priority)$/;
const CONTROL = /[^\P{Cc}\n]/gu;

/** A longer body is not put into the command, because systems limit the length of one. */
const INLINE_LENGTH = 16 * 1024;

type Request = Pick<CallDetail, "method" | "url" | "request" | "latin1Headers">;

/** Whether the command holds the body itself. */
export function isInline({ request }: Pick<Request, "request">): boolean {
  return request.whole && request.body.length <= INLINE_LENGTH;
}

/** A command for a POSIX shell that sends the same request. It first downloads a large or binary body from `bodyUrl`. */
export function curlCommand(call: Request, bodyUrl: string): string {
  const { method, url, request, latin1Headers } = call;
  const headers = Object.entries(request.headers).filter(([name]) => !OWN_HEADER.test(name));
  // An empty one keeps curl from sending its own.
  const unsent = ["accept", "content-type"].filter((name) => !(name in request.headers));
  const lines = [
    `curl --no-buffer --globoff -X ${quote(method)} ${quote(url)}`,
    ...headers.map(
      ([name, value]) => `-H ${word(value ? `${name}: ${value}` : `${name};`, latin1Headers.includes(name))}`,
    ),
    ...unsent.map((name) => `-H ${name}:`),
  ];
  const command = (...last: string[]) => [...lines, ...last].join(" \\\n  ");
  if (!isInline(call)) {
    const download = `body=$(mktemp) && curl --silent --show-error --fail -o "$body" ${quote(bodyUrl)}`;
    return `${download} &&\n${command('--data-binary @"$body"')}`;
  }
  if (!request.body) return command();
  if (!request.body.match(CONTROL)) return command(`--data-raw ${quote(request.body)}`);
  return `${printing(request.body)} | ${command("--data-binary @-")}`;
}

/** A terminal would act on a pasted control character, even inside quotes. */
function printing(text: string, isLatin1 = false): string {
  const literal = text.replaceAll("\\", "\\\\");
  const escaped = isLatin1
    ? literal.replace(/[^ -~]/g, (character) => octal([character.charCodeAt(0)]))
    : literal.replace(CONTROL, (character) => octal([...new TextEncoder().encode(character)]));
  return `printf %b ${quote(escaped)}`;
}

function word(text: string, isLatin1: boolean): string {
  return isLatin1 || text.match(CONTROL) ? `"$(${printing(text, isLatin1)})"` : quote(text);
}

function quote(text: string): string {
  return `'${text.replaceAll("'", "'\\''")}'`;
}

function octal(bytes: number[]): string {
  return bytes.map((byte) => `\\0${byte.toString(8).padStart(3, "0")}`).join("");
}
