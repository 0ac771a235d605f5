import { readdirSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, test } from "vitest";
import { folderWith } from "../support/folder.ts";
import { sh, startAgent } from "./shell.ts";

const { name, version, exports, devDependencies } = JSON.parse(readFileSync("package.json", "utf8"));
const TSC = resolve("node_modules/typescript/bin/tsc");

// An adapter needs its framework, which is an optional peer.
const entries = Object.keys(exports).filter((entry) => !/\.json$|\/frameworks\//.test(exports[entry]));
const PROGRAM = `${entries.map((entry, index) => `export * as entry${index} from "${name}${entry.slice(1)}";`).join("\n")}
import { defineAgent, serve } from "${name}";
// @ts-expect-error: this is an error only if the types were found
export const wrong = () => defineAgent({ name: 1 });
await serve(defineAgent({ name: "shout", description: "Shouts.", run: (text) => text.toUpperCase() }));
`;

/** A new repository of the checkout's files, with those not yet committed, and with no build in it. */
async function repository() {
  const folder = folderWith();
  await sh(
    `git ls-files -z --cached --others --exclude-standard | tar -c --null --ignore-failed-read -T - | tar -x -C "${folder}"`,
    ".",
  );
  await sh("git init -q && git add -A && git -c user.name=test -c user.email=test@example.com commit -qm Test", folder);
  return folder;
}

const SOURCES = {
  async "npm pack"() {
    const folder = await repository();
    await sh(`ln -s "${resolve("node_modules")}" node_modules && npm pack`, folder);
    return join(folder, `${name}-${version}.tgz`);
  },
  "a git URL": async () => `git+file://${await repository()}`,
};

test.each(Object.keys(SOURCES))("installed from %s, the types, an agent and the command work", async (source) => {
  const folder = folderWith({ "package.json": '{ "type": "module" }', "main.ts": PROGRAM });
  await sh(`npm install "${await SOURCES[source]()}" "@types/node@${devDependencies["@types/node"]}"`, folder);
  await sh(`node "${TSC}" --strict --module nodenext --target es2023 --types node main.ts`, folder);
  const { url } = await startAgent(["node", "main.js"], folder);
  expect(await sh(`npx --no agent-host call ${url} Hello`, folder)).toBe("HELLO\n");

  // The tarball that an installed copy makes must be as good as the one that it came from.
  await sh("npx --no agent-host init second", folder);
  const second = join(folder, "second");
  expect(readdirSync(second)).toEqual(expect.arrayContaining([".gitignore", ".dockerignore"]));
  await sh("npm install && npm test && npx --no agent-host init third", second);
  expect(readdirSync(join(second, "node_modules", name))).toEqual(readdirSync(join(folder, "node_modules", name)));
});

test("bedrock-agentcore, whose peers want other versions of the exporters and the A2A SDK, installs beside it", async () => {
  const folder = folderWith({ "package.json": "{}" });
  const install = "npm install --package-lock-only";
  await sh(`${install} "${await SOURCES["npm pack"]()}" && ${install} bedrock-agentcore`, folder);
  expect(readFileSync(join(folder, "package-lock.json"), "utf8")).toContain("node_modules/bedrock-agentcore");
});
