import { expect, test } from "vitest";
import { folderWith } from "../support/folder.ts";
import { agentHost } from "./command.ts";

test.each(["init", "check", "call", "doctor"])("%s --help has examples", async (command) => {
  const { code, stdout } = await agentHost([command, "--help"]);
  expect([code, stdout]).toEqual([0, expect.stringMatching(`Examples:\n.*\n  agent-host ${command}`)]);
});

test.each([[["chek"]], [["check", "--timeout", "soon"]], [["doctor", "http://127.0.0.1"]]])(
  "%j exits 2",
  async (args) => {
    expect(await agentHost(args)).toMatchObject({ code: 2, stdout: "", stderr: expect.stringContaining("error") });
  },
);

test("a terminal gets colour, unless NO_COLOR is set", async () => {
  const options = { cwd: folderWith(), node: ["--import", "data:text/javascript,process.stdout.isTTY=true"] };
  expect((await agentHost(["check"], { ...options, env: { NO_COLOR: "" } })).stdout).toContain("\x1b[31m");
  expect((await agentHost(["check"], { ...options, env: { NO_COLOR: "1" } })).stdout).not.toContain("\x1b");
});
