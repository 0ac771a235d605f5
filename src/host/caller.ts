import type { Scope } from "./context.js";
import { HostError } from "./errors.js";

/** How the state that a protocol keeps is divided between callers. */
export interface CallerRules {
  hosted: boolean;
  /** The store is Foundry's own, which works out the user from the call id. */
  storeKnowsCallId: boolean;
  allowAnonymous?: boolean | undefined;
}

/** Refuses a hosted call that would share its state with every other caller that has no identity. */
export function requireCaller(scope: Scope, rules: CallerRules): void {
  const { userId, callId } = scope.ids;
  if (!rules.hosted || rules.allowAnonymous || userId || (callId && rules.storeKnowsCallId)) return;
  const missing = callId
    ? "no x-agent-user-id header, and only Foundry's own storage can tell callers apart by call id"
    : "neither x-agent-user-id nor x-agent-foundry-call-id";
  const message = `The caller's identity is unknown: the request has ${missing}.`;
  scope.log.error(
    `${message} The likely cause is a gateway that does not hand over identity, or container protocol 1.0.0 in azure.yaml.`,
  );
  throw new HostError("caller_unknown", message);
}

/** Refuses a hosted call whose caller Foundry's storage cannot tell from others: it sees only the call id. */
export function requireCallId(scope: Scope): void {
  requireCaller(scope, { hosted: true, storeKnowsCallId: true });
  if (scope.ids.callId) return;
  const message = "The caller's identity is unknown to Foundry storage: the request has no x-agent-foundry-call-id.";
  scope.log.error(`${message} The likely cause is a gateway that hands over only part of the identity.`);
  throw new HostError("caller_unknown", message);
}
