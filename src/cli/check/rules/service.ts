import { isJsonObject } from "../../../host/json.js";
import { CORE_KEYS } from "../../../manifest/project-yaml.js";
import type { Findings, Place } from "../finding.js";
import { checkShape, type Shape } from "./shape.js";

const PROJECT_NAME: Shape = {
  required: true,
  like: [/^[a-z\d][-a-z\d]*[a-z\d]$/, "a name of two or more lower-case letters, digits and inner hyphens"],
};

const SERVICE: Shape = {
  keys: {
    project: { required: true },
    kind: { oneOf: ["hosted"] },
    name: { max: 63, like: [/^[a-z\d]([-a-z\d]*[a-z\d])?$/i, "letters, digits and inner hyphens"] },
    description: { max: 512 },
    startupCommand: {},
    uses: { each: {} },
    policies: { each: { keys: { type: { required: true } } } },
  },
};

const PROJECT_SERVICE: Shape = {
  keys: {
    deployments: {
      each: {
        keys: {
          name: { required: true },
          model: {
            required: true,
            keys: { format: { required: true }, name: { required: true }, version: { required: true } },
          },
          sku: { required: true, keys: { name: { required: true }, capacity: { required: true, any: true } } },
        },
      },
    },
  },
};

/** Keys that azd refuses, by a service's host. */
const FORBIDDEN = new Map([
  ["azure.ai.agent", ["k8s", "apiVersion", "network"]],
  ["azure.ai.project", ["project", "runtime", "docker", "image", "config"]],
]);
const VOICE_ONLY = ["modelType", "model", "instructions", "voice", "store"];
/** azd does not send `displayName` either, but its own `init` writes that, as it does a list under `metadata.tags`. */
const NEVER_SENT = ["inputSchema", "outputSchema"];

export function* projectRules(root: Place): Findings {
  const name = root.at("name");
  if (name.exists) yield* checkShape("name", name, PROJECT_NAME);
  // Guides print the services alone, and that should not fail the check.
  else
    yield name.warning("name", "The file has no top-level name, which azd needs.", "Add one, such as name: my-agent.");
  for (const service of root.at("services").children) {
    const host = service.at("host").text ?? "";
    if (host === "azure.ai.project") yield* checkShape("service", service, PROJECT_SERVICE);
    for (const place of present(service, FORBIDDEN.get(host) ?? [])) {
      yield place.error("service", `azd refuses ${place.key} under host: ${host}.`, "Remove it.");
    }
  }
  for (const place of present(root, ["agentCard", "agentEndpoint", "protocols", "env"])) {
    const fix = `Indent it under the service ${root.manifest.service}.`;
    yield place.warning("unused-key", `azd ignores ${place.key} at the top of the file.`, fix);
  }
}

export function* serviceRules(agent: Place): Findings {
  const services = agent.root.at("services");
  yield* checkShape("service", agent, SERVICE);
  for (const place of present(agent, CORE_KEYS).filter(({ source }) => source.file !== agent.source.file)) {
    const cause = `azd refuses ${place.key} in the file that a service's $ref names.`;
    yield place.error("include", cause, "Move it into azure.yaml, beside $ref.");
  }
  for (const used of agent.at("uses").children) {
    const { text = "" } = used;
    if (services.at(text).exists || agent.root.at("resources", text).exists) continue;
    yield used.error(
      "service",
      `uses names "${text}", which is no service of this file.`,
      "Add it, or correct the name.",
    );
  }
  for (const place of present(agent, [...VOICE_ONLY, ...NEVER_SENT])) {
    yield place.warning("unused-key", `${place.key} has no effect on a hosted agent.`, "Remove it.");
  }
  yield* metadataRules(agent.at("metadata"));
  yield* sessionRules(agent.at("sessionConfiguration"));
}

function present(place: Place, keys: readonly string[]): Place[] {
  return place.children.filter(({ key }) => keys.includes(key));
}

function* metadataRules(metadata: Place): Findings {
  const pairs = isJsonObject(metadata.value) ? metadata.children : [];
  if (pairs.length > 16) yield metadata.error("metadata", `metadata has ${pairs.length} pairs.`, "Keep 16 of them.");
  for (const pair of pairs) {
    if (pair.key.length > 64) yield pair.error("metadata", "This metadata key is over 64 characters.", "Shorten it.");
    if (typeof pair.value === "string") yield* checkShape("metadata", pair, { max: 512 });
    else if (pair.key !== "authors" && pair.key !== "tags") {
      yield pair.warning("metadata", `azd drops ${pair.label}, as it is not a string.`, "Write it as quoted text.");
    }
  }
}

function* sessionRules(session: Place): Findings {
  yield* checkShape("idle-timeout", session, { keys: { idleTimeoutSeconds: { any: true } }, otherKeys: "refused" });
  const timeout = session.at("idleTimeoutSeconds");
  const seconds = Number.isInteger(timeout.value) ? Number(timeout.value) : 0;
  if (!timeout.exists || (seconds >= 300 && seconds <= 3600)) return;
  // Microsoft's sources disagree on the range. This one is the widest.
  const mayPass = seconds >= 120 && seconds <= 14_400;
  const cause = `${mayPass ? "Some versions of azd refuse" : "Foundry refuses"} this idleTimeoutSeconds.`;
  yield timeout[mayPass ? "warning" : "error"](
    "idle-timeout",
    cause,
    "Write a number from 300 to 3600, without quotes.",
  );
}
