import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { agentHost } from "../cli/command.ts";
import { folderWith } from "../support/folder.ts";
import { replayDockerfile } from "./dockerfile.ts";
import { sh, startAgent } from "./shell.ts";

const ROUTED = { queue: "billing", urgent: false };

async function newProject() {
  const folder = join(folderWith(), "My Agent");
  expect((await agentHost(["init", folder])).code).toBe(0);
  return folder;
}

async function expectImageWorks(project) {
  const { image, command, cwd, env } = await replayDockerfile(project);
  expect([image, command[0]]).toEqual([expect.stringMatching(/^node:24/), "node"]);
  expect(["src", "node_modules/tsx", "node_modules/typescript"].filter((path) => existsSync(join(cwd, path)))).toEqual(
    [],
  );
  const agent = await startAgent(command, cwd, env);
  expect(await agent.invoke("A refund, please")).toEqual(ROUTED);
  expect(await agent.stop()).toBe(0);
}

test("a new project installs, tests, starts and passes check, and its Dockerfile works with the lock file", async () => {
  const project = await newProject();
  await sh("npm install && npm test", project);
  const { url } = await startAgent(["npm", "start"], project);
  expect(JSON.parse(await sh(`npm run -s call -- ${url} "A refund, please"`, project))).toEqual(ROUTED);
  expect(JSON.parse(await sh("npm run -s check -- --json", project))).toMatchObject({ ok: true, findings: [] });
  expect(existsSync(join(project, "package-lock.json"))).toBe(true);
  await expectImageWorks(project);
});

test("its Dockerfile works with no lock file", async () => {
  await expectImageWorks(await newProject());
});
