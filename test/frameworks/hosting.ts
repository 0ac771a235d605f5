import { a2a } from "foundry-agent-host/a2a";
import { scriptedModel } from "foundry-agent-host/emulator";
import { startHost } from "../support/host.js";
import { startServices } from "../support/services.js";
import { callerOf } from "./callers.js";

export const DEFINITION = { name: "shop", description: "A test." };

/** Hosts the agent that `make` gives on A2A, with a scripted model, for the cases of one framework. */
export async function hostOnScript(script, make) {
  const models = scriptedModel(script);
  const services = await startServices({ models });
  const { url, logs } = await startHost({ protocols: [a2a({ agent: await make(services) })] });
  const prompts = () => models.requests.map((request) => JSON.stringify(request));
  return { send: callerOf("a2a", url, services.as("ann")), requests: models.requests, prompts, url, services, logs };
}
