import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { expect, test } from "vitest";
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
