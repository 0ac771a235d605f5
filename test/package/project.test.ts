import { once } from "node:events";
import { cpSync, existsSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { crc32 } from "node:zlib";
import { scriptedModel, startFoundryServices } from "foundry-agent-host/emulator";
import { expect, onTestFinished, test } from "vitest";
import { agentHost } from "../cli/command.ts";
import { folderWith } from "../support/folder.ts";
import { replayDockerfile } from "./dockerfile.ts";
import { sh, startAgent } from "./shell.ts";

const ROUTED = { queue: "billing", urgent: false };

async function newProject(...options) {
  const folder = join(folderWith(), "My Agent");
  expect((await agentHost(["init", folder, ...options])).code).toBe(0);
  return folder;
}

async function expectImageWorks(project) {
  const { image, command, cwd, env } = await replayDockerfile(project);
  expect([image, command[0]]).toEqual([expect.stringMatching(/^node:24/), "node"]);
  expect(["src", "node_modules/tsx", "node_modules/typescript"].filter((path) => existsSync(join(cwd, path)))).toEqual(
    [],
  );
  expect(Number.parseInt(await sh("du -sk node_modules", cwd), 10) * 1024).toBeLessThan(20e6);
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

test("a chat project installs, tests and passes check, and its image answers through a model", async () => {
  const project = await newProject("--template", "chat");
  await sh("npm install && npm test", project);
  expect(JSON.parse(await sh("npm run -s check -- --json --strict", project)).ok).toBe(true);
  const { command, cwd, env } = await replayDockerfile(project);
  const script = [{ toolCall: { name: "orderStatus", input: { order: "1001" } } }, { text: "Shipped." }];
  const services = await startFoundryServices({ models: scriptedModel(script), requireCallId: false });
  onTestFinished(() => services.close());
  const agent = await startAgent(command, cwd, { ...env, ...services.sessionEnv("s1") });
  expect(await agent.invoke("Where is order 1001?")).toBe("Shipped.");
});

test("its Dockerfile works with no lock file", async () => {
  await expectImageWorks(await newProject());
});

test("native, dynamically loaded and optional dependencies work in the image", async () => {
  const project = await newProject();
  const agent = `
    import { defineAgent } from "foundry-agent-host";
    import { crc32 } from "@node-rs/crc32";
    export const agent = defineAgent({
      name: "my-agent",
      description: "Loads a package.",
      run: async (name) => ({ checksum: crc32(name), Pool: typeof (await import(name)).default.Pool }),
    });`;
  cpSync(folderWith({ "src/agent.ts": agent }), project, { recursive: true });
  await sh("npm install @node-rs/crc32 pg", project);
  const { command, cwd, env } = await replayDockerfile(project);
  expect(await (await startAgent(command, cwd, env)).invoke("pg")).toEqual({ checksum: crc32("pg"), Pool: "function" });

  // Only the driver connects, so a connection shows that the built-in library has found it.
  const database = createServer((socket) => socket.destroy()).listen(0, "127.0.0.1");
  onTestFinished(() => void database.close());
  await once(database, "listening");
  const connected = once(database, "connection");
  const AGENTSERVER_STORAGE_URL = `postgresql://127.0.0.1:${database.address().port}/agent`;
  const { url } = await startAgent(command, cwd, { ...env, AGENTSERVER_STORAGE_URL });
  fetch(`${url}/responses`, { method: "POST", body: '{"input":"pg"}' }).catch(() => {});
  await connected;
});
