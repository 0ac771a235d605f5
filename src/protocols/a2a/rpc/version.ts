import { RequestMalformedError, VersionNotSupportedError } from "@a2a-js/sdk/errors";
import type { Exchange } from "../../../host/http/exchange.js";

export type Version = "1.0" | "0.3";

const SELECTOR = "a2a-version";

/** Every version that the headers and the query name, without patch numbers, which do not count. */
export function namedVersions({ headers, req }: Exchange): string[] {
  const header = headers[SELECTOR] ?? "";
  const query = req.url.indexOf("?");
  if (header === "1.0" && query < 0) return [header];
  const pairs = query < 0 ? [] : [...new URLSearchParams(req.url.slice(query))];
  const values = [header, ...pairs.filter(([name]) => name.toLowerCase() === SELECTOR).map(([, value]) => value)];
  const versions = values.flatMap((value) => value.split(",")).map((value) => value.trim());
  return [...new Set(versions.filter(Boolean).map((version) => version.replace(/^(\d+\.\d+)\.\d+$/, "$1")))];
}

/** 0.3 names its methods like `message/send`, and 1.0 like `SendMessage`. */
export function versionOfMethod(method: string): Version {
  return method.includes("/") ? "0.3" : "1.0";
}

export function selectVersion(named: string[], method: string, legacyCompat: boolean): Version {
  if (named.length > 1)
    throw new RequestMalformedError("The request names several A2A versions. Send only A2A-Version: 1.0.");
  // The protocol counts a request that names no version as 0.3.
  const [version = "0.3"] = named;
  if (version === "1.0") return version;
  if (version === "0.3" && legacyCompat && versionOfMethod(method) === version) return version;
  const cause =
    named.length === 0
      ? "The request names no A2A version, which means 0.3."
      : `This request cannot be served as A2A version ${JSON.stringify(version.slice(0, 32))}.`;
  const methods = versionOfMethod(method) === "0.3" ? ", and use a 1.0 method such as SendMessage" : "";
  throw new VersionNotSupportedError(`${cause} Send the header A2A-Version: 1.0${methods}.`);
}
