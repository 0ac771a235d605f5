import { AGENT_RULES, type AgentOptions, checkAgentOptions } from "../../agent/options.js";
import { ConfigError } from "../../host/errors.js";
import { checkRules, FUNCTION, OBJECT, type Rule } from "../../host/option-rules.js";
import type { InvocationHandler } from "./handler.js";

/** What `invocations()` takes. A route whose option is missing answers 404. */
export type InvocationsOptions = OtherRoutes & (WithHandler | (AgentOptions & { invoke?: undefined }));

interface WithHandler {
  /** Answers `POST /invocations`. */
  invoke: InvocationHandler;
  agent?: undefined;
  audit?: undefined;
  leaseSeconds?: undefined;
}

interface OtherRoutes {
  /** Answers `GET /invocations/{id}`. An agent has this by default, and `cancel` too. */
  get?: InvocationHandler;
  /** Answers `POST /invocations/{id}/cancel`. The host itself stops nothing. */
  cancel?: InvocationHandler;
  /** The document at `GET /invocations/docs/openapi.json`. Requests are not checked against it. An agent has one by default. */
  openApi?: object;
}

const RULES: Record<keyof InvocationsOptions, Rule> = {
  invoke: FUNCTION,
  ...AGENT_RULES,
  get: FUNCTION,
  cancel: FUNCTION,
  openApi: OBJECT,
};

export function checkOptions(options: InvocationsOptions): void {
  checkRules("invocations()", options, RULES);
  if (!options.invoke === !options.agent) throw new ConfigError("invocations() needs exactly one of invoke and agent.");
  checkAgentOptions(options);
}
