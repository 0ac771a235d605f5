import { CARD_PATH } from "../../../emulator/paths.js";
import { listAt, textAt } from "../../../host/fields.js";
import type { ManifestCard } from "../../../manifest/index.js";
import { type FoundCard, fetchCard, routeOf } from "../../remote/card.js";
import { Client, RemoteError } from "../../remote/client.js";
import { caught } from "../../remote/probe.js";
import type { Findings, Place } from "../finding.js";
import { declaration } from "../rules/protocols.js";
import type { Trial } from "./trial.js";

const FIX = "Run agent-host check --fix to write the served card here. Which one callers see depends on the A2A route.";

export function fetchServedCard({ sandbox, options }: Trial): Promise<FoundCard | RemoteError> {
  const client = new Client({ origin: sandbox.url }).within(options.timeout);
  return caught(fetchCard(client, [sandbox.url + CARD_PATH]).then((served) => routeOf(served) && served));
}

/** The fields of a served card that a manifest can hold. */
export function manifestCard(served: unknown): ManifestCard {
  const texts = (skill: unknown, key: string) => listAt(skill, key).filter((item) => typeof item === "string");
  return {
    description: textAt(served, "description") ?? "",
    version: textAt(served, "version"),
    skills: listAt(served, "skills").map((skill) => ({
      id: textAt(skill, "id") ?? "",
      name: textAt(skill, "name") ?? "",
      description: textAt(skill, "description") ?? "",
      tags: texts(skill, "tags"),
      examples: texts(skill, "examples"),
    })),
  };
}

export function checkServedCard(trial: Trial, found: FoundCard | RemoteError): void {
  if (found instanceof RemoteError) {
    const cause = `GET ${CARD_PATH} gives no usable card (${found.message}).`;
    trial.find(declaration(trial.agent, "a2a").error("served-card", cause, "Serve an A2A 1.0 card there."));
    return;
  }
  const declared = trial.agent.at("agentCard");
  const findings = declared.exists ? [...compare(declared, found.card)] : [];
  for (const finding of findings) trial.find(finding);
  if (!declared.exists) trial.skip("served-card", "The manifest has no card to compare it with. --fix writes one.");
  else if (findings.length === 0) trial.pass("served-card", "It agrees with the manifest's.");
}

function* compare(declared: Place, card: unknown): Findings {
  yield* compareText(declared.at("description"), textAt(card, "description"), "error");
  yield* compareText(declared.at("version"), textAt(card, "version"), "warning");
  const served = new Map(listAt(card, "skills").map((skill) => [textAt(skill, "id"), skill]));
  for (const skill of declared.at("skills").children) {
    const id = skill.at("id").text;
    const twin = served.get(id);
    if (!served.delete(id)) yield skill.error("served-card", `The served card has no skill "${id}".`, FIX);
    else for (const key of ["name", "description"]) yield* compareText(skill.at(key), textAt(twin, key), "error");
  }
  for (const id of served.keys()) {
    yield declared
      .at("skills")
      .error("served-card", `The served card has a skill "${id}" that the manifest lacks.`, FIX);
  }
}

/** YAML folds long text in its own way, so white space does not count. */
function* compareText(place: Place, served: string | undefined, severity: "error" | "warning"): Findings {
  const words = (text = "") => text.trim().replace(/\s+/g, " ");
  if (!place.exists || words(place.text) === words(served)) return;
  yield place[severity](
    "served-card",
    `${place.label} differs from the served card's: "${words(served).slice(0, 300)}"`,
    FIX,
  );
}
