import { InvalidArgumentError, Option } from "commander";

export function tokenOption(): Option {
  return new Option("--token <token>", "a bearer token (default: AGENT_HOST_TOKEN, else an Entra token for Foundry)");
}

export function timeoutOption(description: string, defaultSeconds: number): Option {
  return new Option("--timeout <seconds>", description).default(defaultSeconds).argParser((text) => {
    if (Number(text) > 0 && Number(text) <= 86_400) return Number(text);
    throw new InvalidArgumentError("Give a number of seconds, up to 86400.");
  });
}

export function envOption(): Option {
  return new Option("--env <NAME=VALUE>", "a variable for the agent; repeat it for more").argParser(addVariable);
}

function addVariable(text: string, earlier: Record<string, string> | undefined): Record<string, string> {
  const [, name, value = ""] = /^([A-Za-z_]\w*)=(.*)$/s.exec(text) ?? [];
  if (!name) throw new InvalidArgumentError("Write it as NAME=VALUE.");
  return { ...earlier, [name]: value };
}
