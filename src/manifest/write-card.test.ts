import { readFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { folderWith } from "../../test/support/folder.ts";
import { readManifests } from "./index.js";
import { writeCard } from "./write-card.js";

const skill = (id, more) => ({ id, name: "Name", description: "Does it.", tags: [], examples: [], ...more });
const CARD = { description: "New.", version: "2.0", skills: [skill("b", { tags: ["x", "z"] }), skill("c")] };
const HEAD = "# The file.\nname:   mine\nservices:\n  mine:\n    host: azure.ai.agent\n    uses: [ a ] # Spaced.\n";
const TAIL = "\n    # The size.\n    container: {}\n  # The end.\n";
const OLD = `    # Above.
    agentCard: # Beside.
      # First.
      description: Old. # Why.
      version: 1.0
      url: dropped
      skills:
        - id: a # Renamed.
          name: Name
        # Second.
        - id: b
          name: Name # Kept.
          tags: [x] # Tags.
`;

function write(files, card = CARD, name = "azure.yaml") {
  const folder = folderWith(files);
  const read = () => readManifests(folder, { variables: {} })[0];
  writeCard(read(), card);
  expect(read().card).toEqual(card);
  expect(writeCard(read(), card)).toBeUndefined();
  return readFileSync(join(folder, name));
}

test("only the card's text changes, and its comments stay", () => {
  const text = String(write({ "azure.yaml": HEAD + OLD + TAIL }));
  expect([text.startsWith(`${HEAD}    # Above.\n`), text.endsWith(TAIL)]).toEqual([true, true]);
  expect(text.match(/#.*/g).sort()).toEqual((HEAD + OLD + TAIL).match(/#.*/g).sort());
  expect(text).toMatch(/# Second.\n +- id: b\n +name: Name # Kept.\n +tags: \[x, z\] # Tags./);
});

test("a later document stays, in the manifest and in a card's own file", () => {
  const later = "---\nnotes: kept\n";
  expect(String(write({ "azure.yaml": HEAD + OLD + later })).endsWith(later)).toBe(true);
  const files = { "azure.yaml": `${HEAD}    agentCard: { $ref: card.yaml }\n`, "card.yaml": `skills: []\n${later}` };
  expect(String(write(files, CARD, "card.yaml")).endsWith(later)).toBe(true);
});

test.each([
  ["no card", HEAD + TAIL],
  ["no card and no last line break", HEAD.trimEnd()],
  ["no card, after a folded text", `${HEAD}    description: >\n      Long.\n${TAIL}`],
  ["an empty card", `${HEAD}    agentCard: # Later.\n${TAIL}`],
  ["an empty card at the end", `${HEAD}    agentCard:\n  other: {}\n`],
  ["a comment at the card's end", `${HEAD}${OLD}          # Deep.\n      # Less.\n${TAIL}`],
  ["a card in braces", `${HEAD}    agentCard: { description: Old. } # Short.\n${TAIL}`],
  ["a service in braces", "services: { mine: { host: azure.ai.agent } } # One line.\n"],
  ["a card that is an alias", `x: &card { description: Old., skills: [] }\n${HEAD}    agentCard: *card\n`],
])("it is written into a file with %s", (_, before) => {
  expect(
    String(write({ "azure.yaml": before }))
      .match(/#.*/g)
      .sort(),
  ).toEqual(before.match(/#.*/g).sort());
});

test.each(["utf8", "utf16le"])("%s keeps its mark and its line ends", (encoding) => {
  const windows = (text) => Buffer.from(`\uFEFF${text.replaceAll("\n", "\r\n")}`, encoding);
  const plain = String(write({ "azure.yaml": HEAD + OLD + TAIL }));
  expect(write({ "azure.yaml": windows(HEAD + OLD + TAIL) })).toEqual(windows(plain));
});

test("a card that $ref names is written in its own file", () => {
  const files = { "azure.yaml": `${HEAD}    agentCard: { $ref: card.yaml }\n`, "card.yaml": "# Mine.\nskills: []\n" };
  expect(String(write(files, CARD, "card.yaml"))).toMatch(/^# Mine.\n.*New\./s);
  expect(String(write(files))).toBe(files["azure.yaml"]);
});

test("a card that another service shares is left alone", () => {
  const manifest = `${HEAD}    agentCard: &card\n      description: Old.\n  other: { agentCard: *card }\n`;
  expect(() => write({ "azure.yaml": manifest })).toThrow(/anchor/);
});

test("any text stays that text", () => {
  const pieces = ["a", " ", "\n", "\r", "\t", "#", ": ", "- ", '"', "'", "é", "1.0", "null", "*", "word ".repeat(30)];
  const text = fc.array(fc.constantFrom(...pieces), { minLength: 1, maxLength: 6 }).map((all) => all.join(""));
  const holds = (description, example) => {
    write({ "azure.yaml": HEAD + OLD + TAIL }, { ...CARD, description, skills: [skill("b", { examples: [example] })] });
  };
  fc.assert(fc.property(text, text, holds), { seed: 1, numRuns: 100 });
});
