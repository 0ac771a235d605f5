import type { Findings, Place } from "../finding.js";
import { looksSecret } from "../secrets.js";

/** Maps whose keys say what their values are. */
const NAMED = ["env", "credentials"];

/** Every value in the file that looks like a secret. */
function* secretsIn(place: Place, isNamed = false): Iterable<{ place: Place; secret: string }> {
  const { text } = place;
  if (text !== undefined) {
    const [, name, value = text] = /^([A-Z_\d]+)=(.*)/s.exec(text) ?? [];
    if (looksSecret(text, isNamed ? place.key : undefined)) yield { place, secret: text };
    else if (name && looksSecret(value, name)) yield { place, secret: value };
  }
  for (const child of place.children) yield* secretsIn(child, isNamed || NAMED.includes(place.key));
}

export function* secretRules(agent: Place): Findings {
  for (const { place } of secretsIn(agent.root)) {
    const cause = `The value of ${place.label} looks like a secret, and this file is committed.`;
    const fix = `Replace the secret with a new one, and refer to that as \${{connections.NAME.credentials.key}} or read it from Key Vault.`;
    yield place.error("secret", cause, fix);
  }
}

/** What must not be printed: the file's secrets, those that its variables expand to, and those that were given. */
export function secretsOf(agent: Place, given: Record<string, string> = {}): string[] {
  const expanded = Object.entries({ ...agent.manifest.env, ...given }).filter(([name, value]) =>
    looksSecret(value, name),
  );
  return [...[...secretsIn(agent.root)].map(({ secret }) => secret), ...expanded.map(([, value]) => value)];
}
