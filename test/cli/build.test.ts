import { existsSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { expect, test } from "vitest";
import { folderWith } from "../support/folder.ts";
import { spawnNode, startProgram } from "../support/process.ts";

const LINKED = ["typescript", "rolldown", "zod", "@types/node"];

/** A project that uses this checkout as its library. */
function project(files, dependencies = {}) {
  const folder = folderWith({
    "package.json": JSON.stringify({
      type: "module",
      dependencies: { "foundry-agent-host": "*", zod: "*", ...dependencies },
    }),
    "tsconfig.json": readFileSync("templates/agent/tsconfig.json", "utf8"),
    "src/main.ts": readFileSync("templates/agent/src/main.ts", "utf8"),
    ...files,
  });
  for (const [name, source] of [["foundry-agent-host", "."], ...LINKED.map((name) => [name, `node_modules/${name}`])]) {
    mkdirSync(dirname(join(folder, "node_modules", name)), { recursive: true });
    symlinkSync(resolve(source), join(folder, "node_modules", name), "junction");
  }
  return folder;
}

async function build(cwd, ...packages) {
  const { exited, output } = spawnNode([resolve("dist/cli/main.js"), "build", ...packages], { cwd });
  return { code: await exited, output: output() };
}

async function invoke(folder, body) {
  const { url } = await startProgram(join(folder, "dist/main.js"));
  const headers = { "x-client-correlation-id": "order-9" };
  return (await fetch(`${url}/invocations`, { method: "POST", headers, body })).json();
}

const agentThat = (run, imports = "") => `${imports}
  import { defineAgent } from "foundry-agent-host";
  export const agent = defineAgent({ name: "built", description: "Answers.", run: ${run} });`;

const CORRELATION_ID = `import { getRequestContext } from "foundry-agent-host";
  export const id = () => getRequestContext().correlationId;`;

test("each of the project's files keeps its place, and one that is loaded by a computed name shares the library", async () => {
  const folder = project({
    "src/agent.ts": agentThat(
      `async (name) => {
        const { id, url } = await import("./tools/" + name + ".js");
        return { id: id(), url, word: z.string().parse(words.first), plain: createRequire(import.meta.url)("plain") };
      }`,
      `import { createRequire } from "node:module"; import { z } from "zod";
      import words from "./words.json" with { type: "json" };`,
    ),
    "src/words.json": '{ "first": "hello" }',
    "src/tools/who.ts": `${CORRELATION_ID} export const url = import.meta.url;`,
    "node_modules/plain/package.json": "{}",
    "node_modules/plain/index.js": 'module.exports = require("path").basename(__dirname);',
  });
  expect(await build(folder, "zod")).toEqual({ code: 0, output: "" });
  expect(readFileSync(join(folder, "dist/agent.js"), "utf8")).not.toMatch(/"(zod|foundry-agent-host)"/);
  const url = expect.stringMatching(/\/dist\/tools\/who\.js$/);
  expect(await invoke(folder, "who")).toEqual({ id: "order-9", url, word: "hello", plain: "plain" });
});

test("a package that another dependency uses too is not copied, and a main file can still tell that it is one", async () => {
  const files = {
    "src/agent.ts": agentThat("() => ({ id: id() })", '// @ts-expect-error\nimport { id } from "team";'),
    "src/main.ts": `import { fileURLToPath } from "node:url"; import { realpathSync } from "node:fs";
      import { serve } from "foundry-agent-host"; import { agent } from "./agent.js";
      if (fileURLToPath(import.meta.url) === realpathSync(process.argv[1])) await serve(agent);`,
    "node_modules/team/package.json": '{ "type": "module", "peerDependencies": { "foundry-agent-host": "*" } }',
    "node_modules/team/index.js": CORRELATION_ID,
  };
  const folder = project(files, { team: "*" });
  expect((await build(folder, "zod")).output).toContain("foundry-agent-host stays in node_modules");
  expect(await invoke(folder, "Hello")).toEqual({ id: "order-9" });
});

test("a type error or a missing package fails the build, and leaves nothing to start", async () => {
  const folder = project({ "src/agent.ts": "export const agent: number = 'text';" });
  expect(await build(folder, "absent")).toEqual({
    code: 1,
    output: expect.stringContaining("absent is not installed"),
  });
  expect(await build(folder)).toEqual({ code: 1, output: expect.stringContaining("TS2322") });
  expect(existsSync(join(folder, "dist/main.js"))).toBe(false);
});
