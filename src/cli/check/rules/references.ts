// What a value refers to: azd's variables, as `${NAME}`, and the project's connections, as `${{connections...}}`.
import { FOUNDRY_EXPRESSION, parseValue, unsetNames } from "../../../manifest/substitution.js";
import type { Findings, Place } from "../finding.js";
import { provisionedNames } from "./provisioned.js";

/** Keys besides `env` that azd itself expands, so that the same syntax holds. */
const CORE_KEYS = [["image"], ...["registry", "image", "tag", "buildArgs"].map((key) => ["docker", key])];
/** Keys that azd's Foundry extensions expand, by a service's host. */
const EXTENSION_KEYS = new Map([
  ["azure.ai.agent", ["environmentVariables"]],
  ["azure.ai.project", ["endpoint", "network"]],
  ["azure.ai.connection", ["target", "credentials", "metadata"]],
]);
const BARE_EXPRESSION = /(?<!\$)\$\{\{[^{}]*\}\}/;
const CONNECTION_FIELD = /^(target|(credentials|metadata)\..+)$/;

/** `isSet` tells whether azd has a variable now. */
export function referenceRules(root: Place, isSet: (name: string) => boolean): (service: Place) => Findings {
  const isProvisioned = provisionedNames(root);
  const isKnown = (name: string) => isSet(name) || isProvisioned(name);
  const connections = declaredConnections(root);

  return function* (service) {
    const host = service.at("host").text ?? "";
    const env = service.at("env");
    for (const place of [env, ...CORE_KEYS.map((path) => service.at(...path))].flatMap(({ leaves }) => leaves)) {
      yield* valueRules(place, "env", connections, isKnown, unsetVariable);
    }
    // A connection that has an `env` sees no other variable.
    const isScoped = host === "azure.ai.connection" && env.exists;
    const isVisible = (name: string) => env.at(name).exists || (!isScoped && isKnown(name));
    for (const place of (EXTENSION_KEYS.get(host) ?? []).flatMap((key) => service.at(key).leaves)) {
      yield* valueRules(place, "extension", connections, isVisible, isScoped ? unlistedVariable : unsetVariable);
    }
    for (const place of service.at("tools").children.map((tool) => tool.at("connection"))) {
      if (place.text && !place.text.includes("${")) yield* connectionRules(place, place.text, connections);
    }
  };
}

function* valueRules(
  place: Place,
  under: "env" | "extension",
  connections: Set<string>,
  isSet: (name: string) => boolean,
  whenUnset: (place: Place, name: string) => Findings,
): Findings {
  const { text = "" } = place;
  const parts = parseValue(text, under);
  if (!parts) return yield* unparsable(place);
  for (const name of new Set(unsetNames(parts, isSet))) yield* whenUnset(place, name);
  for (const [, expression = ""] of text.matchAll(FOUNDRY_EXPRESSION)) {
    const [kind, name = "", ...field] = expression.trim().split(".");
    if (kind !== "connections") continue;
    yield* connectionRules(place, name, connections);
    if (CONNECTION_FIELD.test(field.join("."))) continue;
    const cause = `${place.label} names no field of a connection, so Foundry leaves it empty.`;
    yield place.warning("connection", cause, "End it with .credentials.FIELD, .metadata.FIELD or .target.");
  }
}

function* unparsable(place: Place): Findings {
  const { text = "", label } = place;
  const [bare] = text.match(BARE_EXPRESSION) ?? [];
  if (bare) {
    const cause = `azd cannot parse \${{ in ${label}, as it takes that for a variable of its own.`;
    return yield place.error("substitution", cause, `Double the dollar sign: $${bare}`);
  }
  const fix = `Write \${NAME} or \${NAME:-default}, with no \${{ in the default. For a dollar sign itself, write $$.`;
  yield place.error("substitution", `azd cannot parse a \${ in ${label}.`, fix);
}

function* unsetVariable(place: Place, name: string): Findings {
  const cause = `${name} is not set in azd's environment or in this shell, so ${place.label} gets no value from it.`;
  yield place.warning(
    "unset-variable",
    cause,
    `Run azd env set ${name} VALUE. If it may be empty, write \${${name}:-}.`,
  );
}

function* unlistedVariable(place: Place, name: string): Findings {
  const cause = `A connection with an env sees only those variables, so ${place.label} gets no value from ${name}.`;
  yield place.warning("unset-variable", cause, `Add ${name}: \${${name}} to the connection's env.`);
}

function* connectionRules(place: Place, name: string, declared: Set<string>): Findings {
  if (declared.has(name)) return;
  const cause = `This file declares no connection "${name}". Unless the project has one, ${place.label} is left empty.`;
  const fix = `Add a service "${name}" with host: azure.ai.connection and list it under uses, or correct the name.`;
  yield place.warning("connection", cause, fix);
}

/** A connection is a service of its own, or in older files an entry of another service. */
function declaredConnections(root: Place): Set<string> {
  const names = root.at("services").children.flatMap((service) => {
    if (service.at("host").text === "azure.ai.connection") return service.key;
    const entries = ["connections", "toolConnections"].flatMap((key) => service.at(key).children);
    return entries.flatMap((entry) => entry.at("name").text ?? []);
  });
  return new Set(names);
}
