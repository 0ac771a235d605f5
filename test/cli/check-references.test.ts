// How `check` follows what a manifest refers to: files, azd's variables, connections and older formats.
import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { folderWith } from "../support/folder.ts";
import { agentHost } from "./command.ts";
import { checkManifest, edited, TEMPLATE, withEnv } from "./manifests.ts";

/** `#` stands for a dollar sign. */
const dollars = (text) => text.replaceAll("#", "$");
const PROJECT = "    host: azure.ai.project\n";
const MODEL = 'model: { format: OpenAI, name: small, version: "1" }\nsku: { name: Standard, capacity: 1 }\n';
const withDeployment = (entry) => edited({ [PROJECT]: `${PROJECT}    deployments: [${entry}]\n` });
const connection = (keys) => dollars(`  crm: { host: azure.ai.connection, ${keys} }\n`);
const rules = ({ json }) => json.findings.map(({ severity, rule }) => `${severity} ${rule}`);

test("a manifest that ends in the start of another document is read", async () => {
  expect((await checkManifest(`---\n${TEMPLATE}---\n`)).found).toEqual([]);
});

describe("$ref", () => {
  test("is read from the file that holds it, with the keys beside it on top", async () => {
    const files = { "models/small.yaml": "$ref: base.json\nname: 3\n", "models/base.json": `${MODEL}` };
    const check = (entry) => checkManifest(withDeployment(entry), { files });
    expect((await check("{ $ref: ./models/small.yaml, name: small }")).found).toEqual([]);
    const { found, json } = await check("{ $ref: ./models/small.yaml }");
    expect([found, json.findings[0].file]).toEqual([["error service @ name: 3"], "models/small.yaml"]);
  });

  test.each([
    ["./none.yaml", {}, /no such file/],
    ["https://example.com/a.yaml", {}, /local file/],
    ["a.yaml", { "a.yaml": "$ref: b.yaml", "b.yaml": "$ref: a.yaml" }, /includes itself/],
    ["a.yaml", { "a.yaml": "- 1" }, /not hold a map/],
    ["a.yaml", { "a.yaml": "a: b: c" }, /not valid YAML/],
  ])("to %s gives one error when it cannot be followed", async (name, files, cause) => {
    const { json } = await checkManifest(withDeployment(`{ $ref: "${name}" }`), { files });
    expect(json.findings).toMatchObject([{ severity: "error", rule: "include", cause: expect.stringMatching(cause) }]);
  });

  test("can hold the agent, but for the keys that azd reads first", async () => {
    const manifest = "name: mine\nservices:\n  mine: { host: azure.ai.agent, project: ., $ref: mine.yaml }\n";
    const agent = "kind: hosted\nprotocols: [{ protocol: responses, version: 1.0.0 }]\nenv: { A: a }\n";
    expect((await checkManifest(manifest, { files: { "mine.yaml": agent } })).found).toEqual([
      "error protocol-version @ protocols: [{ protocol: responses, version: 1.0.0 }]",
      "error include @ env: { A: a }",
    ]);
  });
});

describe("variables and connections", () => {
  test("a bare Foundry expression in env is an error, with what to write", async () => {
    const manifest = withEnv({ KEY: dollars("Bearer #{{connections.crm.credentials.key}}") });
    expect((await checkManifest(manifest + connection(""))).json.findings).toMatchObject([
      { severity: "error", fix: expect.stringContaining(dollars("##{{connections.crm.credentials.key}}")) },
    ]);
  });

  test.each([
    ["##{{connections.crm.credentials.key}} ##{{connections.crm.target}} ##{{project.endpoint}}"],
    [
      "#{STORED} #{NOT_SET:-} #{NOT_SET=a} ##{NOT_SET} #NOT_SET #{STORED:-#{NOT_SET}} #{STORED:0:2} #{STORED/a/#{PATH}}",
    ],
    ["#{FOUNDRY_PROJECT_ENDPOINT} #{AGENT_MY_AGENT_ENDPOINT} #{vaultUri}"],
    ["#{NOT_SET}/#{NOT_SET}", "warning unset-variable"],
    ["#{NOT_SET:-#{NOR_THIS}}", "warning unset-variable"],
    ["##{{ connections.erp.target }}", "warning connection"],
    ["##{{connections.crm.key}}", "warning connection"],
    ["#{NOT_SET", "error substitution"],
    ["#{NOT_SET-a}", "error substitution"],
    ["#{STORED:-##{{connections.crm.target}}}", "error substitution"],
  ])("%s", async (value, ...expected) => {
    const files = {
      ".azure/config.json": '{ "defaultEnvironment": "dev" }',
      ".azure/dev/.env": 'STORED="https://a.services.ai.azure.com"',
      "infra/main.bicep": "output vaultUri string = vault.uri",
    };
    const manifest = withEnv({ VALUE: dollars(value) }) + connection("");
    expect(rules(await checkManifest(manifest, { files }))).toEqual(expected);
  });

  test("a connection's own values are expanded too, and from its env alone if it has one", async () => {
    const check = async (keys) =>
      (await checkManifest(TEMPLATE + connection(keys))).json.findings.map(({ fix }) => fix);
    expect(await check('target: "#{NOT_SET}"')).toEqual([expect.stringContaining("azd env set NOT_SET")]);
    expect(await check('target: "#{PATH}"')).toEqual([]);
    expect(await check('target: "#{PATH}", env: { A: a }')).toEqual([expect.stringContaining("connection's env")]);
  });

  test.each([
    ["credentials: { keys: { api-key: correct-horse-battery } }", "error"],
    ["credentials: { type: ApiKey, key: abc }", "warning"],
  ])("a key written in %s is sent to a variable", async (keys, severity) => {
    const { json } = await checkManifest(TEMPLATE + connection(keys));
    expect(json.findings).toMatchObject([
      { severity, rule: "secret", fix: expect.stringContaining(dollars("#{VAR}")) },
    ]);
    expect(json.findings[0].fix).not.toContain("connections.");
  });

  test("the advice for a secret in env passes the check", async () => {
    const { fix } = (await checkManifest(withEnv({ DB_PASSWORD: "correct-horse" }))).json.findings[0];
    const advised = /\S+\}\}/.exec(fix)[0].replace("NAME", "crm");
    expect((await checkManifest(withEnv({ DB_PASSWORD: advised }) + connection(""))).found).toEqual([]);
  });

  test("the older list of variables is held to the same rules, and takes a bare expression", async () => {
    const list = dollars(`environmentVariables:
      - { name: PORT, value: "1" }
      - { name: DB_PASSWORD, value: correct-horse }
      - { name: KEY, value: "#{{connections.crm.credentials.key}}" }`);
    const manifest = edited({ "env:\n      LOG_LEVEL: info": list }) + connection("");
    expect(rules(await checkManifest(manifest))).toEqual(["error reserved-variable", "error secret"]);
  });

  test("--strict fails on a warning", async () => {
    const manifest = withEnv({ VALUE: dollars("#{NOT_SET}") });
    expect(await checkManifest(manifest)).toMatchObject({ code: 0, json: { ok: true } });
    expect(await checkManifest(manifest, { args: ["--strict"] })).toMatchObject({ code: 1, json: { ok: false } });
    expect((await checkManifest(TEMPLATE, { args: ["--strict"] })).code).toBe(0);
  });
});

describe("older formats", () => {
  const OLDER = "kind: hosted\nname: mine\nprotocols: [{ protocol: responses, version: v1 }]\n";

  test.each([
    ["agent.yaml", OLDER, "agent.yaml", /older agent.yaml format/],
    ["agent.yaml", OLDER, ".", /older agent.yaml format/],
    ["agent.manifest.yaml", "name: mine\ntemplate: { kind: hosted }\n", ".", /older agent manifest format/],
    ["azure.yaml", "services: { all: { host: azure.ai.agent, agents: [] } }\n", ".", /older format that lists/],
  ])("%s is named", async (name, text, path, cause) => {
    const { json } = await agentHost(["check", path, "--json"], { cwd: folderWith({ [name]: text }) });
    expect(json).toMatchObject({ ok: false, file: name, findings: [{ cause: expect.stringMatching(cause) }] });
  });

  test("a config block is checked, and an agent.yaml beside the manifest is named", async () => {
    const service = (config) =>
      `name: mine\nservices:\n  mine: { host: azure.ai.agent, project: ., config: ${config} }\n`;
    const inConfig = await checkManifest(
      service("{ kind: hosted, protocols: [{ protocol: responses, version: v1 }] }"),
    );
    expect(rules(inConfig)).toEqual(["warning kind", "error protocol-version"]);
    const { json } = await checkManifest(service("{}"), { files: { "agent.yaml": OLDER } });
    expect(json.findings).toMatchObject([{ severity: "warning", cause: expect.stringContaining("agent.yaml") }]);
  });
});

test("the template's Application Insights and the guide's services lack only their variables", async () => {
  const traces = TEMPLATE.replace(/^ {2}# (?=app-insights:| )/gm, "  ");
  const [, guide] = /```yaml\n(services:.*?)```/s.exec(readFileSync("docs/guides/deploying.md", "utf8"));
  const rest =
    "    host: azure.ai.agent\n    kind: hosted\n    project: .\n    protocols: [{ protocol: responses, version: 2.0.0 }]\n";
  for (const manifest of [traces, `name: mine\n${guide.replace(/^ {4}# .* as before\.\n/m, rest)}`]) {
    expect(new Set(rules(await checkManifest(manifest)))).toEqual(new Set(["warning unset-variable"]));
  }
});
