import { currentScope } from "../host/context.js";
import { CALL_ID_HEADER, CORRELATION_ID_HEADER } from "../host/http/headers.js";
import { traceHeaders } from "../telemetry/ambient.js";

/** What a call to Foundry says about the request that it is made for. The user id is never part of it. */
export function contextHeaders(): Record<string, string> {
  const { callId, correlationId } = currentScope().ids;
  return {
    ...traceHeaders(),
    ...(callId && { [CALL_ID_HEADER]: callId }),
    ...(correlationId && { [CORRELATION_ID_HEADER]: correlationId }),
  };
}

/** On A2A the gateway drops `x-client-*` headers, so the correlation id travels as baggage too. */
export function copyCorrelationToBaggage(headers: Headers): void {
  const id = headers.get(CORRELATION_ID_HEADER);
  if (!id) return;
  const entries = headers.get("baggage")?.split(",") ?? [];
  const others = entries.filter((entry) => !entry.trim().startsWith(`${CORRELATION_ID_HEADER}=`));
  headers.set("baggage", [`${CORRELATION_ID_HEADER}=${encodeURIComponent(id)}`, ...others].join(","));
}
