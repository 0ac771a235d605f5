import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { folderWith } from "../support/folder.ts";
import { agentHost } from "./command.ts";

test("a project is written beside other files, and its manifest has no finding", async () => {
  // Unquoted, YAML would read this name as a number.
  const [given, name] = ["(2024)", "2024"];
  const cwd = folderWith({ [`${given}/notes.txt`]: "mine" });
  expect((await agentHost(["init", given], { cwd })).code).toBe(0);
  const read = (path) => readFileSync(join(cwd, given, path));
  expect(readdirSync(join(cwd, given)).sort().join(" ")).toBe(
    ".dockerignore .gitignore Dockerfile README.md azure.yaml notes.txt package.json src test tsconfig.json vendor",
  );
  const project = JSON.parse(read("package.json"));
  expect(project.name).toBe(name);
  const tarball = project.dependencies["foundry-agent-host"].replace("file:", "");
  expect(gunzipSync(read(tarball)).includes("package/dist/cli/main.js")).toBe(true);
  expect((await agentHost(["check", given, "--no-run", "--json"], { cwd })).json.findings).toEqual([]);
});

test("nothing is written when anything is in the way", async () => {
  const cwd = folderWith({ Dockerfile: "mine", src: "a file" });
  const { code, stderr } = await agentHost(["init", "."], { cwd });
  expect([code, stderr]).toEqual([1, expect.stringContaining("Dockerfile, src already")]);
  expect(readdirSync(cwd).sort()).toEqual(["Dockerfile", "src"]);
  expect(readFileSync(join(cwd, "Dockerfile"), "utf8")).toBe("mine");
  expect((await agentHost(["init", "Dockerfile"], { cwd })).stderr).toContain("it is a file");
});

test("the chat template lies over the base one, and its manifest has a model deployment and no finding", async () => {
  const cwd = folderWith();
  expect((await agentHost(["init", "ai", "--template", "chat"], { cwd })).code).toBe(0);
  const read = (path) => readFileSync(join(cwd, "ai", path), "utf8");
  const { "ai-project": project, "ai-agent": agent } = parse(read("azure.yaml")).services;
  expect(agent.env).toEqual({ LOG_LEVEL: "info", MODEL_DEPLOYMENT: project.deployments[0].name });
  expect(read("azure.yaml")).toContain("\n  # app-insights:");
  expect(read("README.md")).toMatch(/^# ai-agent\n\nA chat agent.*\n\n## Commands.*## Traces/s);
  expect(Object.keys(JSON.parse(read("package.json")).dependencies)).toContain("ai");
  expect((await agentHost(["check", "ai", "--no-run", "--json"], { cwd })).json.findings).toEqual([]);
  expect((await agentHost(["init", "other", "--template", "chatt"], { cwd })).stderr).toContain("agent, chat");
});
