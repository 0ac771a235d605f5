import type { Findings, Place } from "../finding.js";
import { checkShape } from "./shape.js";

const RESERVED = /^(FOUNDRY_|AGENT_|PORT$)/;

export function* variableRules(agent: Place): Findings {
  const env = agent.at("env");
  if (env.exists && (typeof env.value !== "object" || Array.isArray(env.value))) {
    return yield env.error("env", "env is not a map.", "Write each variable as NAME: value.");
  }
  for (const variable of env.children) {
    const { key } = variable;
    if (!/^[a-z_]\w*$/i.test(key)) {
      const fix = "Use letters, digits and underscores, and no digit first.";
      yield variable.error("env", `"${key}" is not a variable's name.`, fix);
    } else if (RESERVED.test(key)) {
      const cause = `${key} is reserved: Foundry owns PORT and every name that starts with FOUNDRY_ or AGENT_.`;
      yield variable.error("reserved-variable", cause, "Remove it if Foundry sets it. Otherwise rename it.");
    } else if (key === "APPLICATIONINSIGHTS_CONNECTION_STRING") {
      yield variable.warning("reserved-variable", `Foundry sets ${key} itself.`, "Remove it.");
    }
    yield* checkShape("env", variable, {});
  }
}
