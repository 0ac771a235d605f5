import type { Findings, Place } from "../finding.js";
import { looksSecret } from "../secrets.js";

/** Maps whose keys say what their values are. */
const NAMED = ["env", "credentials"];
/** Where a connection keeps what it guards, whatever that looks like. */
const CONNECTION_KEY = /(^|\.)credentials\.(key|keys\..+)$/;

/** Every value under a place that looks like a secret. */
function* secretsIn(root: Place): Iterable<{ place: Place; secret: string }> {
  for (const place of root.leaves) {
    const { text = "" } = place;
    const [, name, value = text] = /^([A-Z_\d]+)=(.*)/s.exec(text) ?? [];
    if (looksSecret(text, nameOf(place))) yield { place, secret: text };
    else if (name && looksSecret(value, name)) yield { place, secret: value };
  }
}

/** The name of the variable or credential that a value is for. */
function nameOf(place: Place): string | undefined {
  if (place.key === "value" && place.path.at(-3) === "environmentVariables") return place.parent.at("name").text;
  return place.path.slice(0, -1).some((key) => NAMED.includes(String(key))) ? place.key : undefined;
}

export function* secretRules(root: Place): Findings {
  const found = new Set<string>();
  for (const { place } of secretsIn(root)) {
    found.add(place.label);
    const cause = `The value of ${place.label} looks like a secret, and this file is committed.`;
    yield place.error("secret", cause, `Replace the secret with a new one. ${whereToKeep(place)}`);
  }
  for (const place of root.leaves) {
    if (found.has(place.label) || !CONNECTION_KEY.test(place.label)) continue;
    if (!place.text?.trim() || place.text.includes("${")) continue;
    yield place.warning("secret", `${place.label} is written out, and this file is committed.`, whereToKeep(place));
  }
}

/** Only an agent's own variables can refer to a connection. The connection gets its value from azd. */
function whereToKeep({ path, root }: Place): string {
  const [, service = "", key] = path;
  const isAgent = root.at("services", service, "host").text === "azure.ai.agent";
  if (isAgent && (key === "env" || key === "environmentVariables")) {
    const dollars = key === "env" ? "$$" : "$";
    return `Keep it in a connection and write ${dollars}{{connections.NAME.credentials.key}}, or read it from Key Vault.`;
  }
  return `Write \${VAR} here, and store the value with azd env set VAR VALUE.`;
}

/** What must not be printed: the file's secrets, those that its variables expand to, and those that were given. */
export function secretsOf(agent: Place, given: Record<string, string> = {}): string[] {
  const expanded = Object.entries({ ...agent.manifest.env, ...given }).filter(([name, value]) =>
    looksSecret(value, name),
  );
  return [...[...secretsIn(agent.root)].map(({ secret }) => secret), ...expanded.map(([, value]) => value)];
}
