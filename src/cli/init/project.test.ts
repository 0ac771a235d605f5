import { expect, test } from "vitest";
import { agentName } from "./project.js";

test.each([
  ["Café Agent (2)", "cafe-agent-2"],
  ["x", "x-agent"],
  ["ai_project", "ai-project-agent"],
  ["代理", "my-agent"],
  [`${"a".repeat(62)} b`, "a".repeat(62)],
])("the folder %s names the agent %s", (folder, name) => expect(agentName(folder)).toBe(name));
