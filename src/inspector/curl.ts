import type { CallDetail } from "./view.js";

// curl or the browser made these, and curl makes its own.
const OWN_HEADER =
  /^(host|connection|content-length|transfer-encoding|expect|accept-(encoding|language)|origin|referer|user-agent|sec-.*|priority)$/;
const CONTROL = /[^\P{Cc}\n]/gu;

/** A command for a POSIX shell that sends the same request. A body that was not kept is read from a file, `body`. */
export function curlCommand({ method, url, request }: Pick<CallDetail, "method" | "url" | "request">): string {
  const headers = Object.entries(request.headers).filter(([name]) => !OWN_HEADER.test(name));
  const lines = [
    `curl --no-buffer --globoff -X ${quote(method)} ${quote(url)}`,
    ...headers.map(([name, value]) => `-H ${word(value ? `${name}: ${value}` : `${name};`)}`),
  ];
  const command = (...last: string[]) => [...lines, ...last].join(" \\\n  ");
  if (!request.whole) return command("--data-binary @body");
  if (!request.body) return command();
  if (!request.body.match(CONTROL)) return command(`--data-raw ${quote(request.body)}`);
  return `${printing(request.body)} | ${command("--data-binary @-")}`;
}

/** A terminal would act on a pasted control character, even inside quotes. */
function printing(text: string): string {
  return `printf %b ${quote(text.replaceAll("\\", "\\\\").replace(CONTROL, octal))}`;
}

function word(text: string): string {
  return text.match(CONTROL) ? `"$(${printing(text)})"` : quote(text);
}

function quote(text: string): string {
  return `'${text.replaceAll("'", "'\\''")}'`;
}

function octal(character: string): string {
  return [...new TextEncoder().encode(character)].map((byte) => `\\0${byte.toString(8).padStart(3, "0")}`).join("");
}
