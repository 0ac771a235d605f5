// What the emulator does where Foundry's behaviour is not documented. See docs/reference/unverified.md.
import type { ManifestCard } from "../manifest/index.js";

/** Foundry publishes no deadline for readiness or shutdown, and no limit on a request's size. */
export const READY_SECONDS = 30;
/** The longest that Microsoft's own host counts on. It covers this host's drain, and the settling of what is left. */
export const STOP_SECONDS = 25;
export const BODY_BYTES: number = 50 * 1024 * 1024;

/** Request headers that reach the container on every protocol. */
export const FORWARDED_HEADERS: readonly string[] = [
  "accept",
  "content-type",
  "user-agent",
  "tracestate",
  "baggage",
  "x-request-id",
  "x-ms-client-request-id",
];

/** Those that native A2A adds. The container refuses a call that names no version, so that one must arrive. */
export const A2A_HEADERS: readonly string[] = ["a2a-version", "a2a-extensions"];

/** Response headers that reach the caller. */
export const RETURNED_HEADERS: RegExp =
  /^(content-(type|encoding|disposition)|cache-control|retry-after|a2a-extensions|x-agent-invocation-id|x-platform-(server|error-source)|x-client-.*)$/;

/** Refusals whose status or code is not known. */
export const GUESSED_REFUSALS = {
  agent_disabled: { status: 403 },
  agent_version_not_ready: { status: 409, details: "AgentVersionNotReady" },
  agent_version_failed: { status: 409, details: "AgentVersionProvisioningFailed" },
  protocol_not_on_version: { status: 400 },
  body_too_large: { status: 413 },
} as const;

/** What a public card keeps of the container's. */
export const KEPT_CARD_FIELDS: readonly string[] = [
  "name",
  "description",
  "version",
  "defaultInputModes",
  "defaultOutputModes",
  "skills",
];

/** Whether native A2A relays streams, and so leaves `capabilities.streaming` on the card. */
export const NATIVE_STREAMING: boolean = true;

/** The bridge needs an `agentCard`. This one stands in where there is no manifest. */
export const STAND_IN_CARD: ManifestCard = {
  description: "An agent with no agentCard in azure.yaml.",
  version: "1.0",
  skills: [{ id: "chat", name: "Chat", description: "Text in, text out.", tags: [], examples: [] }],
};

/** The body that the bridge sends to `/responses`. An A2A context is one conversation. */
export function bridgedRequest(text: string, conversationId: string): Record<string, unknown> {
  return { input: text, stream: false, conversation: { id: conversationId } };
}

/** The state of the bridge's task for a response's status. Any other status fails the task. */
export const BRIDGED_STATES: ReadonlyMap<unknown, string> = new Map([
  ["completed", "completed"],
  ["incomplete", "completed"],
  ["cancelled", "canceled"],
]);
