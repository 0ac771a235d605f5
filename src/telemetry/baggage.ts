import { type Context, propagation } from "@opentelemetry/api";
import type { InboundRequest } from "./inbound-request.js";
import { present, shortId } from "./settings.js";

export function addBaggage(context: Context, entries: Record<string, string | undefined>): Context {
  let baggage = propagation.getBaggage(context) ?? propagation.createBaggage();
  for (const [key, value] of Object.entries(entries)) {
    // The propagator throws on half of a surrogate pair, which JSON can carry.
    if (value !== undefined) baggage = baggage.setEntry(key, { value: Buffer.from(value).toString() });
  }
  return propagation.setBaggage(context, baggage);
}

/** The ids in the baggage, under the names by which Foundry's portal finds spans. */
export function baggageIds(context: Context): Record<string, string> {
  const baggage = propagation.getBaggage(context);
  const id = (name: string) => shortId(baggage?.getEntry(`azure.ai.agentserver.${name}`)?.value);
  return present({
    "gen_ai.conversation.id": id("conversation_id"),
    "microsoft.session.id": id("session_id"),
    "azure.ai.agentserver.invocations.invocation_id": id("invocation_id"),
  });
}

const SECRET_KEY = /token|secret|passw|authoriz|credential|cookie|api.?key|call.?id|^x.client.(?!correlation.id$)/i;
// These change what kind of record Azure Monitor makes of a line.
const RESERVED_KEY = /^(_MS\.|microsoft\.|exception\.|ai\.)/;

/** The entries that may go on a log record: none that is named like a secret or repeats one of the request's. */
export function loggableBaggage(context: Context, request: InboundRequest = {}): Record<string, string> {
  const { callId, correlationId, clientHeaders = {} } = request;
  const clientValues = Object.values(clientHeaders).filter((value) => value !== correlationId);
  const isSecret = (value: string) => clientValues.includes(value) || (callId !== undefined && value.includes(callId));
  const entries = (propagation.getBaggage(context)?.getAllEntries() ?? [])
    .filter(([key]) => !SECRET_KEY.test(key) && !RESERVED_KEY.test(key))
    .filter(([, { value }]) => shortId(value) && !isSecret(value));
  return Object.fromEntries(entries.map(([key, { value }]) => [key, value]));
}
