import { randomUUID } from "node:crypto";
import { delimiter, dirname, join } from "node:path";
import { ConfigError } from "../../host/errors.js";
import type { Variables } from "../../manifest/variables.js";
import { guidFor } from "../guid.js";

const CLOUD_NAME = /^(AZURE|AZD|ARM|FOUNDRY|AGENT|IDENTITY|MSI|IMDS|APPLICATION_?INSIGHTS|APPINSIGHTS|OTEL)_/i;
const MODEL_NAME = /^AZURE_\w*(MODEL|DEPLOYMENT)(_NAME)?$/i;
const CLOUD_VALUE = /\.(azure\.(com|net|us|cn)|windows\.net)\b|InstrumentationKey=|AccountKey=/i;
// These would lead a program back to the developer's own files.
const HOME_NAME = /^(XDG_\w+_HOME|AGENTSERVER_STATE_ROOT)$/;
const TELEMETRY_DESTINATIONS = [
  "APPLICATIONINSIGHTS_CONNECTION_STRING",
  ...["", "_TRACES", "_LOGS", "_METRICS"].map((signal) => `OTEL_EXPORTER_OTLP${signal}_ENDPOINT`),
];

/** The developer's variables, without those that lead to Azure or to a telemetry service. */
export function withoutCloud(variables: Variables): Variables {
  const isCloud = (name: string, value = "") =>
    (CLOUD_NAME.test(name) && !MODEL_NAME.test(name)) || CLOUD_VALUE.test(value);
  return Object.fromEntries(Object.entries(variables).filter(([name, value]) => !isCloud(name, value)));
}

export interface SandboxPlace {
  name: string;
  version: string;
  sessionId: string;
  home: string;
  port: number;
}

/** Everything that a sandbox's process is given. The platform's variables come last, so nothing overrides them. */
export function sandboxVariables(place: SandboxPlace, own: Variables, hosted: Variables): Variables {
  const inherited = Object.entries(withoutCloud(process.env)).filter(([name]) => !HOME_NAME.test(name));
  const noProxy = ["127.0.0.1", "localhost", process.env.NO_PROXY ?? process.env.no_proxy ?? []].flat().join(",");
  return {
    ...Object.fromEntries(inherited),
    ...pathToNode(),
    // Set rather than absent, because a `.env` file fills in only what is absent.
    AGENTSERVER_STATE_ROOT: join(place.home, ".agentserver"),
    // The inspector shows a step as it ends, and a sandbox that is killed takes few spans with it.
    OTEL_BSP_SCHEDULE_DELAY: "100",
    ...own,
    ...Object.fromEntries(TELEMETRY_DESTINATIONS.map((name) => [name, ""])),
    AGENTSERVER_PUBLIC_URL: "",
    AGENTSERVER_HOST: "127.0.0.1",
    NO_PROXY: noProxy,
    no_proxy: noProxy,
    // In a new home npm would ask its registry for news of itself.
    npm_config_update_notifier: "false",
    HOME: place.home,
    USERPROFILE: place.home,
    PORT: String(place.port),
    FOUNDRY_HOSTING_ENVIRONMENT: "emulator",
    FOUNDRY_AGENT_NAME: place.name,
    FOUNDRY_AGENT_VERSION: place.version,
    FOUNDRY_AGENT_ID: guidFor(`agent ${place.name}`),
    FOUNDRY_AGENT_SESSION_ID: place.sessionId,
    FOUNDRY_AGENT_SESSION_GUID: randomUUID().replaceAll("-", ""),
    FOUNDRY_PROJECT_ARM_ID:
      "/subscriptions/local/resourceGroups/local/providers/Microsoft.CognitiveServices/accounts/local/projects/local",
    ...hosted,
  };
}

/** Throws a `ConfigError` if the platform would replace the value of a variable that the developer has given. */
export function refuseOverridden(own: Variables, hosted: Variables): void {
  const given = sandboxVariables({ name: "", version: "", sessionId: "", home: "", port: Number.NaN }, own, hosted);
  const names = Object.keys(own).filter((name) => own[name] !== undefined && own[name] !== given[name]);
  if (names.length === 0) return;
  const advice = "Leave it out of --env or the option env, or run the agent without the emulator.";
  throw new ConfigError(`The emulator sets ${names.join(" and ")} itself. ${advice}`);
}

/** A version manager's shims look for Node under `$HOME`, which a sandbox replaces. */
function pathToNode(): Variables {
  const name = Object.keys(process.env).find((key) => key.toUpperCase() === "PATH") ?? "PATH";
  const folders = process.env[name]?.split(delimiter) ?? [];
  const own = dirname(process.execPath);
  return folders.includes(own) ? {} : { [name]: [own, ...folders].join(delimiter) };
}
