import { CARD_PATH } from "../../../emulator/paths.js";
import { listAt, textAt } from "../../../host/fields.js";
import { fetchCard, routeOf } from "../../remote/card.js";
import { type Client, RemoteError } from "../../remote/client.js";
import { caught } from "../../remote/probe.js";
import type { Findings, Place } from "../finding.js";
import { declaration } from "../rules/protocols.js";
import type { Trial } from "./trial.js";

const FIX = "Make the two agree: which one callers see depends on the A2A route.";

export async function checkServedCard(trial: Trial, client: Client): Promise<void> {
  const fetching = fetchCard(client, [trial.sandbox.url + CARD_PATH]);
  const found = await caught(fetching.then((served) => routeOf(served) && served));
  if (found instanceof RemoteError) {
    const cause = `GET ${CARD_PATH} gives no usable card (${found.message}).`;
    return trial.find(declaration(trial.agent, "a2a").error("served-card", cause, "Serve an A2A 1.0 card there."));
  }
  const declared = trial.agent.at("agentCard");
  if (!declared.exists) return trial.skip("served-card", "The manifest has no card to compare it with.");
  const findings = [...compare(declared, found.card)];
  for (const finding of findings) trial.find(finding);
  if (findings.length === 0) trial.pass("served-card", "It agrees with the manifest's.");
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
