// `doctor --report`: a file that can be attached to a public issue. It has no token, message, answer, name or id.
import { appendFileSync, writeFileSync } from "node:fs";
import { VERSION } from "../../host/version.js";
import { CommandError, EXIT } from "../exit.js";
import type { Attempt } from "../remote/client.js";
import type { RouteName } from "./a2a.js";
import { observations } from "./guesses.js";
import type { Visit } from "./visit.js";

/** The segments of Foundry's routes. Any other is a name or an id. */
const ROUTE_WORDS =
  /^(api|projects|agents|versions|endpoint|sessions|protocols|openai|responses|invocations|a2a|agentCard|v1\.0|tasks)$/;
/** The segments that a name or an id follows. */
const COLLECTIONS = ["projects", "agents", "sessions"];
/** Headers of HTTP, of Azure and of the container contract. An agent's own could be named anything. */
const KNOWN_HEADER =
  /^(content-|cache-control$|date$|retry-after$|server$|traceparent$|www-authenticate$|a2a-|apim-|azureml-|x-(adc|agent|ms|platform)-|x-request-id$|x-client-correlation-id$)/;

/** Fails before any request is sent if the file cannot be written. */
export function reserveReport(file: string): void {
  try {
    appendFileSync(file, "");
  } catch (error) {
    throw new CommandError(
      `The report cannot be written to ${file} (${(error as NodeJS.ErrnoException).code}).`,
      EXIT.usage,
    );
  }
}

export function writeReport(file: string, visit: Visit, route: RouteName | undefined): void {
  const report = {
    version: VERSION,
    date: new Date().toISOString().slice(0, 10),
    // A report from the emulator shows only the emulator's own guesses.
    target: /\.azure\.(com|us|cn)$/.test(visit.target.url.hostname) ? "azure" : "other",
    a2aRoute: route ?? null,
    guesses: observations(visit, route),
    steps: visit.results.map(({ step, status, code }) => ({ step, status, code })),
    requests: visit.attempts.map(describe),
  };
  writeFileSync(file, `${JSON.stringify(report, undefined, 2)}\n`);
}

function describe({ method, url, status, headers }: Attempt): object {
  const segments = new URL(url).pathname.split("/").slice(1);
  const isWord = (segment: string, index: number) =>
    ROUTE_WORDS.test(segment) && !COLLECTIONS.includes(segments[index - 1] ?? "");
  return {
    method,
    route: segments.map((segment, index) => `/${isWord(segment, index) ? segment : "*"}`).join(""),
    status: status ?? null,
    headers: [...(headers?.keys() ?? [])].filter((name) => KNOWN_HEADER.test(name)),
    // The gateway's name for a refusal, such as ReadinessTimeout.
    details: /^[A-Za-z]{1,40}$/.exec(headers?.get("x-adc-response-details") ?? "")?.[0],
  };
}
