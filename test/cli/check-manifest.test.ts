import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { folderWith } from "../support/folder.ts";
import { agentHost } from "./command.ts";
import { checkManifest, edited, TEMPLATE, withEnv } from "./manifests.ts";

const NATIVE = "      - protocol: a2a\n        version: 1.0.0\n";
const RESPONSES = "      - protocol: responses\n        version: 2.0.0\n";
const INVOCATIONS = "      - protocol: invocations\n        version: 2.0.0\n";
const ENDPOINT = TEMPLATE.slice(TEMPLATE.indexOf("    agentEndpoint:"), TEMPLATE.indexOf("    agentCard:"));
const ENABLED = "[responses, invocations, a2a]";
const CARD = TEMPLATE.slice(TEMPLATE.indexOf("    agentCard:"));
const LANGUAGE = "language: docker";

const CASES = {
  "a protocol that the endpoint lacks": [{ [ENABLED]: "[responses, a2a]" }, "error planes @ - protocol: invocations"],
  "a protocol that the version lacks": [{ [INVOCATIONS]: "" }, `error planes @ protocols: ${ENABLED}`],
  "Responses on the endpoint alone": [
    { [RESPONSES]: "", [NATIVE]: "", [ENABLED]: "[responses, invocations]" },
    "error planes @ protocols: [responses, invocations]",
  ],
  "native A2A with Responses enabled for its card": [{ [RESPONSES + INVOCATIONS]: "", [ENABLED]: "[a2a, responses]" }],
  "Responses only, with no endpoint": [{ [INVOCATIONS + NATIVE]: "", [ENDPOINT]: "" }],
  "Invocations with no endpoint": [{ [NATIVE]: "", [ENDPOINT]: "" }, 'warning planes @ "my-agent":'],
  "the labels that azd's init writes": [{ [LANGUAGE]: "displayName: Mine\n    metadata: { tags: [a, b] }" }],
  "variables where azd expands none": [
    { '    name: "my-agent"': `    name: $\{NAME}`, "memory: 1Gi": `memory: $\{SIZE}` },
    `error service @ name: $\{NAME}`,
    `error resources @ memory: $\{SIZE}`,
  ],
  "the platform's certificates": [
    { "LOG_LEVEL: info": "NODE_EXTRA_CA_CERTS: /app/ca.pem" },
    "error reserved-variable @ NODE_EXTRA_CA_CERTS: /app/ca.pem",
  ],
  "A2A with no route": [
    { [RESPONSES]: "", [NATIVE]: "", [ENABLED]: "[invocations, a2a]" },
    "error a2a-route @ protocols: [invocations, a2a]",
  ],
  "the bridge without a card": [
    { [NATIVE]: "", [CARD]: "" },
    `warning a2a-route @ protocols: ${ENABLED}`,
    `error a2a-card @ protocols: ${ENABLED}`,
  ],
  "old and wrong versions": [
    { "version: 1.0.0": "version: 1.0", "version: 2.0.0": "version: 1.0.0" },
    "error protocol-version @ version: 1.0.0",
    "error protocol-version @ version: 1.0",
  ],
  "reserved, malformed and unquoted variables": [
    { "LOG_LEVEL: info": "PORT: a\n      FOUNDRY_X: a\n      AGENT_X: a\n      A-B: a\n      N: 3\n      PORTAL: a" },
    ...["PORT", "FOUNDRY_X", "AGENT_X"].map((name) => `error reserved-variable @ ${name}: a`),
    "error env @ A-B: a",
    "error env @ N: 3",
  ],
  "card limits": [
    {
      'version: "1.0"': "version: 1.0",
      "id: route-ticket": `id: ${"x".repeat(65)}`,
      "[support]": "[a, b, c, d, e, f]",
    },
    "error card @ version: 1.0",
    `error card @ - id: ${"x".repeat(65)}`,
    "error card @ tags: [a, b, c, d, e, f]",
  ],
  "a card at its limits": [{ "id: route-ticket": `id: ${"😀".repeat(64)}`, "[support]": "[a, b, c, d, e]" }],
  "a card with no skills, a dropped key and no word of input or output": [
    { [CARD]: '    agentCard:\n      description: The best agent.\n      version: "1"\n      url: here\n' },
    "error card @ agentCard:",
    "warning card-wording @ description: The best agent.",
    "warning card @ url: here",
  ],
  "a Node code runtime": [
    { [LANGUAGE]: "codeConfiguration:\n      runtime: node_24\n      entryPoint: main.js" },
    "error node-runtime @ runtime: node_24",
  ],
  "a wrong platform": [{ "remoteBuild: true": "platform: amd64" }, "error docker-platform @ platform: amd64"],
  "a size that is no tier": [{ "memory: 1Gi": "memory: 4Gi" }, 'error resources @ cpu: "0.5"'],
  "a size that only some sources list": [{ '"0.5"': '"4.0"', "1Gi": "8.0Gi" }, 'warning resources @ cpu: "4.0"'],
  "a tier in other units, on the right platform": [
    { '"0.5"': "500m", "1Gi": "1024Mi", "remoteBuild: true": "platform: linux/amd64" },
  ],
  "faults in the service": [
    {
      "    kind: hosted\n": "",
      '    name: "my-agent"': "    name: my_agent",
      "[ai-project]": "[other]",
      [LANGUAGE]: "k8s: {}",
    },
    'error kind @ "my-agent":',
    "error service @ name: my_agent",
    "error service @ uses: [other]",
    "error service @ k8s: {}",
  ],
  "what azd takes badly": [
    {
      [LANGUAGE]: "sessionConfiguration: { idleTimeoutSeconds: 10 }\n    metadata: { size: 3 }",
      "npm start": "npm run build && npm start",
      "type: Entra": "type: ApiKey",
    },
    "error idle-timeout @ sessionConfiguration: { idleTimeoutSeconds: 10 }",
    "warning metadata @ metadata: { size: 3 }",
    "warning startup-command @ startupCommand: npm run build && npm start",
    "error endpoint @ - type: ApiKey",
  ],
};

test.each(Object.entries(CASES))("%s", async (_, [edits, ...expected]) => {
  const { found, code, json } = await checkManifest(edited(edits));
  expect(found).toEqual(expected);
  expect(code).toBe(expected.some((finding) => finding.startsWith("error")) ? 1 : 0);
  for (const { cause, fix } of json.findings)
    expect([cause, fix]).toEqual([expect.stringMatching(/\w/), expect.stringMatching(/\w/)]);
});

test("a Python agent on the bridge has no error", async () => {
  const { found, code } = await checkManifest(readFileSync("test/cli/fixtures/python-agent.yaml"));
  expect(found.filter((finding) => !/^warning (name|unset-variable)/.test(finding))).toEqual([
    "warning a2a-route @ - a2a",
  ]);
  expect(code).toBe(0);
});

test.each([
  ['CMD ["npm", "start"]', true],
  ["  CMD npm start", true],
  ["CMD exec npm start", true],
  ['CMD ["/bin/sh", "-c", "node main.js"]', true],
  ['CMD ["sh", "-c", "exec npm start"]', true],
  ['CMD ["sh", "-c", "./prepare && exec node main.js"]', false],
  ["CMD exec node main.js", false],
])("a Dockerfile with %s gets a warning: %s", async (line, warns) => {
  const { found } = await checkManifest(TEMPLATE, { files: { Dockerfile: `FROM node\r\n${line}\r\n` } });
  expect(found).toEqual(warns ? ["warning dockerfile @ path: Dockerfile"] : []);
});

test("only a version before 2 is called old", async () => {
  const { json } = await checkManifest(edited({ "version: 2.0.0": 'version: "2.0"' }));
  expect(json.findings[0].cause).toBe("Version 2.0 of responses is not known.");
});

test("the text report gives line, cause and fix, and never a secret", async () => {
  const secret = "correct-horse-battery";
  const { cwd, stdout } = await checkManifest(withEnv({ DB_PASSWORD: secret }));
  const text = await agentHost(["check", "--no-run"], { cwd });
  expect(text.stdout).toMatch(/error +azure.yaml:25 \(secret\)\n +The value of env.DB_PASSWORD looks.*\n +Fix: /);
  expect(stdout + text.stdout + text.stderr).not.toContain(secret);
});

describe("reading", () => {
  const broken = edited({ "version: 2.0.0": "version: 1.0.0" });

  test.each(["utf8", "utf16le"])("%s with a byte-order mark and CRLF changes nothing", async (encoding) => {
    const windows = await checkManifest(Buffer.from(`\uFEFF${broken.replaceAll("\n", "\r\n")}`, encoding));
    expect(windows.json).toEqual((await checkManifest(broken)).json);
  });

  test("azd's variables are read from UTF-16, and a file that is not Unicode is named", async () => {
    const check = (encoding, mark) => {
      const variables = Buffer.from(`${mark}OFFICE_NAME="Büro"`, encoding);
      const files = { ".azure/config.json": '{ "defaultEnvironment": "dev" }', ".azure/dev/.env": variables };
      return checkManifest(withEnv({ OFFICE: `$\{OFFICE_NAME}` }), { files });
    };
    expect((await check("utf16le", "\uFEFF")).json).toMatchObject({ ok: true, findings: [] });
    expect((await check("latin1", "")).json).toMatchObject({ ok: false, file: join(".azure", "dev", ".env") });
  });

  test("anchors and merge keys are followed to the line that holds the value", async () => {
    const shared =
      "x-old: &old { version: 1.0.0 }\nx-env: &env { PORT: a, N: 3 }\nx-on: &on [responses, invocations, a2a]\n";
    const edits = { "version: 2.0.0": "<<: *old", "LOG_LEVEL: info": '<<: [*env]\n      N: "3"', [ENABLED]: "*on" };
    expect((await checkManifest(shared + edited(edits))).found).toEqual([
      "error protocol-version @ x-old: &old { version: 1.0.0 }",
      "error reserved-variable @ x-env: &env { PORT: a, N: 3 }",
    ]);
  });

  test("what is not YAML is reported by line, without its text", async () => {
    const { found, stdout, code } = await checkManifest(edited({ "LOG_LEVEL: info": "KEY: hunter2: b" }));
    expect([found, code]).toEqual([["error manifest @ KEY: hunter2: b"], 1]);
    expect(stdout).not.toContain("hunter2");
  });

  test("a value that contains itself is refused", async () => {
    const { json } = await checkManifest(`${TEMPLATE}x: &x { a: *x, b: *x, c: *x, d: *x, e: *x, f: *x }\n`);
    expect(json.findings).toMatchObject([{ rule: "manifest", cause: expect.stringContaining("alias") }]);
  });

  test("every hosted agent is checked, unless one is chosen", async () => {
    const two = `${TEMPLATE}  other: { host: azure.ai.agent, kind: hosted }\n  talk: { host: azure.ai.agent, kind: voice }\n`;
    expect((await checkManifest(two)).found).toContain("error service @ other: { host: azure.ai.agent, kind: hosted }");
    const unknown = await checkManifest(two, { args: ["--service", "talk"] });
    expect(unknown.json.findings[0].fix).toBe("Choose one with --service: my-agent, other.");
    expect((await checkManifest(two, { args: ["--service", "my-agent"] })).found).toEqual([]);
  });

  test("azure.yml is found, a file can be named, and an empty folder is an error", async () => {
    const folder = folderWith({ "azure.yml": TEMPLATE, "next.yaml": broken });
    const check = async (path) => (await agentHost(["check", path, "--no-run", "--json"], { cwd: folder })).json;
    expect(await check(".")).toMatchObject({ ok: true, file: "azure.yml" });
    expect(await check("next.yaml")).toMatchObject({ ok: false, file: "next.yaml" });
    expect(await check(folderWith())).toMatchObject({ ok: false, findings: [{ cause: "There is no such file." }] });
  });
});

test.each(["{", "null", '{ "defaultEnvironment": 1 }'])("an azd configuration of %s is passed over", async (text) => {
  expect((await checkManifest(TEMPLATE, { files: { ".azure/config.json": text } })).code).toBe(0);
});
