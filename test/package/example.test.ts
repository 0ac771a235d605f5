import { cpSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { folderWith } from "../support/folder.ts";
import { replayDockerfile } from "./dockerfile.ts";
import { sh, startAgent } from "./shell.ts";

const EXAMPLE = "examples/request-validator";

test("the request validator's Dockerfile builds an image that answers, and stops on SIGTERM", async () => {
  const context = folderWith();
  cpSync(EXAMPLE, context, { recursive: true });
  await sh(`npm pack --ignore-scripts --pack-destination "${context}"`, ".");
  const { image, command, cwd, env } = await replayDockerfile(context);
  expect([image, command[0]]).toEqual([expect.stringMatching(/^node:24/), "node"]);
  const agent = await startAgent(command, cwd, env);
  expect(await agent.invoke(readFileSync(`${EXAMPLE}/request.json`))).toMatchObject({ decision: "approve" });
  expect(await agent.stop()).toBe(0);
});
