import { readFileSync, statSync } from "node:fs";
import { resolve } from "node:path";
import type { Findings, Place } from "../finding.js";
import { checkShape, type Shape } from "./shape.js";

const DOCKER: Shape = {
  keys: {
    ...{ path: {}, context: {}, platform: {}, registry: {}, image: {}, tag: {}, network: {} },
    ...{ buildArgs: { each: {} }, remoteBuild: { any: true }, imagePassthrough: { any: true } },
  },
  otherKeys: "dropped",
};

const CODE: Shape = {
  keys: {
    runtime: { required: true, oneOf: ["python_3_13", "python_3_14", "dotnet_10"] },
    entryPoint: { required: true },
    dependencyResolution: { oneOf: ["remote_build", "bundled"] },
  },
  otherKeys: "refused",
};

/** The forms of CMD in which the agent is not the first process. */
const BEHIND_A_LAUNCHER = [
  /^(\[\s*"|exec\s+)(npm|npx|yarn|pnpm)\b/,
  /^(?!\[|exec\s)/,
  /^\[\s*"[\w/]*sh"\s*,\s*"-c"\s*,\s*"(?!.*\bexec\s+(?!np|yarn|pnpm))/,
];

export function* containerRules(agent: Place): Findings {
  const { folder, command } = agent.manifest;
  const platform = agent.at("docker", "platform");
  yield* checkShape("docker", agent.at("docker"), DOCKER);
  if (platform.exists && platform.text !== "linux/amd64") {
    const cause = `Foundry runs linux/amd64 images, and the remote build refuses "${platform.text}".`;
    yield platform.error("docker-platform", cause, "Remove docker.platform: the default is right.");
  }
  if (command.some((word) => ["&&", "||", "|", ";", ">"].includes(word))) {
    const cause = "azd runs startupCommand without a shell, so an operator in it is passed on as an argument.";
    yield agent
      .at("startupCommand")
      .warning("startup-command", cause, "Move the commands into a script, and start that.");
  }
  if (agent.at("codeConfiguration").exists) yield* codeRules(agent);
  if (!statSync(folder, { throwIfNoEntry: false })?.isDirectory()) {
    yield agent.at("project").error("service", `There is no folder ${folder}.`, "Point project at the agent's source.");
  } else if (!agent.at("codeConfiguration").exists && !agent.at("image").exists) {
    yield* dockerfileRules(agent.at("docker", "path"));
  }
}

function* codeRules(agent: Place): Findings {
  const code = agent.at("codeConfiguration");
  const runtime = code.at("runtime");
  if (/^(node|js|ts|javascript|typescript)/i.test(runtime.text ?? "")) {
    const fix = "Replace codeConfiguration with language: docker and docker: { path: Dockerfile, remoteBuild: true }.";
    return yield runtime.error(
      "node-runtime",
      "Foundry has no Node runtime: it builds Node agents only from a Dockerfile.",
      fix,
    );
  }
  yield* checkShape("code", code, CODE);
  if (agent.at("image").exists)
    yield code.error("code", "codeConfiguration and image exclude each other.", "Keep one.");
}

function* dockerfileRules(path: Place): Findings {
  const file = resolve(path.manifest.folder, (path.text ?? "Dockerfile").replaceAll("\\", "/"));
  if (!statSync(file, { throwIfNoEntry: false })?.isFile()) {
    const fix = "Add one, such as the one that `agent-host init` writes, or correct docker.path.";
    return yield path.warning("dockerfile", `There is no Dockerfile at ${file}.`, fix);
  }
  const lastStage =
    readFileSync(file, "utf8")
      .replace(/\\\r?\n/g, " ")
      .split(/^[ \t]*FROM\s/im)
      .at(-1) ?? "";
  const last = (instruction: string) =>
    [...lastStage.matchAll(new RegExp(`^[ \\t]*${instruction}\\s+(.*)`, "gim"))].at(-1)?.[1];
  const start = last("ENTRYPOINT") ?? last("CMD");
  if (start && BEHIND_A_LAUNCHER.some((form) => form.test(start))) {
    const cause =
      "The Dockerfile starts the agent through a shell or a package manager, which can keep SIGTERM from it.";
    yield path.warning("dockerfile", cause, 'Start it directly, as in CMD ["node", "dist/main.js"].');
  }
}
