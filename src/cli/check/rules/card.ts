import type { Findings, Place } from "../finding.js";
import { checkShape, type Shape } from "./shape.js";

const SKILL: Shape = {
  keys: {
    id: { required: true, max: 64 },
    name: { required: true, max: 128 },
    description: { required: true, max: 2048 },
    tags: { max: 5, each: { max: 32 } },
    examples: { max: 5, each: { max: 1024 } },
  },
  otherKeys: "dropped",
};

const CARD: Shape = {
  keys: {
    description: { required: true, max: 2048 },
    version: { required: true, max: 32 },
    skills: { required: true, max: 16, each: SKILL },
  },
  otherKeys: "dropped",
};

const TELLS = {
  input:
    /\b(accept|tak(e|ing)|receiv|given|supplied|provided|input|expect|read|send|submit|pass(es)? |from (an?|the) )|\bin[,;]/i,
  output:
    /\b(return|output|produc|respond|repl(y|ies)|answer|giv(es|ing)|yield|emit|generat|writ(e|ing)|result|report)|\bout[.,;]/i,
};
// The words above can judge only English.
const OTHER_LANGUAGE = /[^\P{L}a-z]/iu;

export function* cardRules(agent: Place): Findings {
  const place = agent.at("agentCard");
  const { description = "", skills = [] } = agent.manifest.card ?? {};
  yield* checkShape("card", place, CARD);
  const ids = new Set<string>();
  for (const [index, { id }] of skills.entries()) {
    if (id && ids.has(id)) {
      yield place.at("skills", index, "id").error("card", `Two skills have the id "${id}".`, "Give each its own.");
    }
    ids.add(id);
  }

  const prose = [description, ...skills.map((skill) => skill.description)].join(" ");
  const untold = Object.entries(TELLS).flatMap(([side, words]) => (words.test(prose) ? [] : side));
  if (!description || untold.length === 0 || OTHER_LANGUAGE.test(prose)) return;
  const cause = `The card seems to say nothing of the agent's ${untold.join(" or ")}, and other agents route by it.`;
  const fix = 'Say what goes in and what comes out, as in "Takes an order as JSON and returns its price."';
  yield place.at("description").warning("card-wording", cause, fix);
}
