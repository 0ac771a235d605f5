import { RESERVED_NAME } from "../../../manifest/variables.js";
import type { Findings, Place } from "../finding.js";
import { checkShape, type Shape } from "./shape.js";

const OLDER_LIST: Shape = { each: { keys: { name: { required: true }, value: {} } } };

/** The names and types of the agent's variables. */
export function* variableRules(agent: Place): Findings {
  const env = agent.at("env");
  if (env.exists && (typeof env.value !== "object" || Array.isArray(env.value))) {
    return yield env.error("env", "env is not a map.", "Write each variable as NAME: value.");
  }
  for (const variable of env.children) {
    yield* nameRules(variable, variable.key);
    yield* checkShape("env", variable, {});
  }
  const older = agent.at("environmentVariables");
  yield* checkShape("env", older, OLDER_LIST);
  for (const name of older.children.map((entry) => entry.at("name"))) if (name.text) yield* nameRules(name, name.text);

  const ignored = agent.at("config", "env");
  if (ignored.exists) yield ignored.warning("env", "azd ignores env under config.", "Move it up, beside config.");
}

function* nameRules(place: Place, name: string): Findings {
  if (!/^[a-z_]\w*$/i.test(name)) {
    const fix = "Use letters, digits and underscores, and no digit first.";
    yield place.error("env", `"${name}" is not a variable's name.`, fix);
  } else if (RESERVED_NAME.test(name)) {
    const cause = `${name} is reserved: Foundry owns PORT and every name that starts with FOUNDRY_ or AGENT_.`;
    yield place.error("reserved-variable", cause, "Remove it if Foundry sets it. Otherwise rename it.");
  } else if (name === "NODE_EXTRA_CA_CERTS") {
    const cause = `Foundry sets ${name} for its outbound proxy, and with another value HTTPS calls fail.`;
    yield place.error(
      "reserved-variable",
      cause,
      "Remove it, and give your own certificates to the client that needs them.",
    );
  } else if (name === "APPLICATIONINSIGHTS_CONNECTION_STRING") {
    const cause = `Foundry sets ${name} itself, when the project has Application Insights.`;
    yield place.warning("reserved-variable", cause, "Remove it, and connect Application Insights to the project.");
  }
}
