import { type AgentOptions, checkAgentOptions } from "../../agent/options.js";
import { ConfigError } from "../../host/errors.js";
import { isJsonObject } from "../../host/json.js";
import type { InvocationHandler } from "./handler.js";

/** What `invocations()` takes. A route whose option is missing answers 404. */
export type InvocationsOptions = OtherRoutes & (WithHandler | (AgentOptions & { invoke?: undefined }));

interface WithHandler {
  /** Answers `POST /invocations`. */
  invoke: InvocationHandler;
  agent?: undefined;
  audit?: undefined;
}

interface OtherRoutes {
  /** Answers `GET /invocations/{id}`. */
  get?: InvocationHandler;
  /** Answers `POST /invocations/{id}/cancel`. The host itself stops nothing. */
  cancel?: InvocationHandler;
  /** The document at `GET /invocations/docs/openapi.json`. Requests are not checked against it. An agent has one by default. */
  openApi?: object;
}

export function checkOptions(options: InvocationsOptions): void {
  if ((options?.invoke === undefined) === (options?.agent === undefined)) {
    throw new ConfigError("invocations() needs exactly one of invoke and agent.");
  }
  checkAgentOptions(options);
  for (const name of ["invoke", "get", "cancel"] as const) {
    if (options[name] !== undefined && typeof options[name] !== "function") {
      throw new ConfigError(`The ${name} option of invocations() must be a function.`);
    }
  }
  if (options.openApi !== undefined && !isJsonObject(options.openApi)) {
    throw new ConfigError("The openApi option of invocations() must be the document as an object.");
  }
}
