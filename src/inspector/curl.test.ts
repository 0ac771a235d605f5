import { execFileSync } from "node:child_process";
import fc from "fast-check";
import { expect, test } from "vitest";
import { curlCommand } from "./curl.js";

/** What a shell would hand to curl: its arguments, and its standard input. */
function run(command) {
  const curl = `curl() { printf '%s\\0' "$@"; cat; }`;
  const args = execFileSync("sh", ["-c", `${curl}\n${command}`], { input: "", encoding: "utf8" }).split("\0");
  const last = args.indexOf("@-");
  return last < 0
    ? { args: args.slice(0, -1) }
    : { args: args.slice(0, last + 1), input: args.slice(last + 1).join("\0") };
}

const pieces = ["'", '"', "\\", "\\n", "\\c", "$(echo run)", "`echo run`", "$HOME", "!", "%s", ";", "@", " ", "é", "1"];
const textOf = (units) => fc.string({ unit: fc.constantFrom(...units), minLength: 1 });

test("a shell gives curl exactly the URL, the headers and the body", () => {
  const bodies = textOf([...pieces, "\n", "\t", "\x03", "\x1b", "\x85"]);
  const property = fc.property(textOf(pieces), textOf([...pieces, "\x9b"]), bodies, (text, header, body) => {
    const request = {
      headers: { "x-client-a": header, host: "localhost", accept: "a", "content-type": "b" },
      body,
      whole: true,
    };
    const command = curlCommand({ method: "POST", url: `http://localhost/?${text}`, request, latin1Headers: [] });
    const { args, input } = run(command);
    expect(args.slice(2, 7)).toEqual(["-X", "POST", `http://localhost/?${text}`, "-H", `x-client-a: ${header}`]);
    expect([args[11], input ?? args[12]]).toEqual([input ? "--data-binary" : "--data-raw", body]);
    expect(command).not.toMatch(/[^\P{Cc}\n]/u);
  });
  fc.assert(property, { seed: 1, numRuns: 60 });
});
