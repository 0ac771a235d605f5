import type { Findings, Place } from "../finding.js";
import { checkShape, type Shape } from "./shape.js";

const CONTAINER: Shape = {
  keys: { resources: { keys: { cpu: {}, memory: {} }, otherKeys: "refused" } },
  otherKeys: "refused",
};
const TIER_CORES = [0.5, 1, 2];
const TIERS = 'Use cpu "0.5" with memory 1Gi, "1" with 2Gi, or "2" with 4Gi.';

export function* resourceRules(agent: Place): Findings {
  yield* checkShape("resources", agent.at("container"), CONTAINER);
  const resources = agent.at("container", "resources");
  const cpu = resources.at("cpu").text ?? "0.5";
  const memory = resources.at("memory").text ?? "1Gi";
  const variable = resources.children.find(({ text }) => text?.includes("${"));
  if (variable) return yield variable.error("resources", `azd expands no variable in ${variable.label}.`, TIERS);
  if (agent.at("container").isBrokenInclude || resources.isBrokenInclude) return;
  const cores = amount(cpu, { "": 1, m: 1 / 1000 });
  const isPaired = amount(memory, { Gi: 1, Mi: 1 / 1024 }) === cores * 2;
  if (isPaired && TIER_CORES.includes(cores)) return;

  const place = resources.at(resources.at("cpu").exists ? "cpu" : "memory");
  const size = `cpu "${cpu}" with memory ${memory}`;
  // Microsoft's reference for azure.yaml has these sizes too, but neither azd nor its newer pages do.
  if (isPaired && cores >= 0.25 && cores <= 4) yield place.warning("resources", `Foundry may refuse ${size}.`, TIERS);
  else yield place.error("resources", `Foundry has no resource tier of ${size}.`, TIERS);
}

function amount(text: string, units: Record<string, number>): number {
  const [, digits, unit = ""] = /^(\d+(?:\.\d+)?)([A-Za-z]{0,2})$/.exec(text) ?? [];
  return Number(digits) * (units[unit] ?? Number.NaN);
}
