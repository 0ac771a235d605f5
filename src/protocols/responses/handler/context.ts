import type { Scope } from "../../../host/context.js";
import { Interruption } from "../../../host/errors.js";
import { cloneJson } from "../../../host/json.js";
import type { HostServices } from "../../../host/protocol.js";
import { type StoredResponse, splitHostFields } from "../stores/host-fields.js";
import type { Thread } from "../stores/storage.js";
import type { Item } from "../wire/objects.js";
import type { ResponseContext } from "./types.js";

/** What came before a response. */
export interface Past {
  thread: Thread;
  /** The response that `previous_response_id` names. */
  previous: StoredResponse | undefined;
}

interface ContextParts {
  scope: Scope;
  place: Pick<ResponseContext, "responseId" | "conversationId" | "firstResponseId" | "query">;
  past: Past;
  ended: Promise<unknown>;
}

export function responseContext(host: HostServices, { scope, place, past, ended }: ContextParts): ResponseContext {
  let stopping: AbortSignal | undefined;
  const { historyItems } = host.config;
  let history: Promise<Item[]> | undefined;
  const own = {
    ...place,
    get stopping() {
      stopping ??= followUntil(host.stopping, ended);
      return stopping;
    },
    // In the scope, so that storage sees this caller even if another request's code is what calls.
    async history() {
      history ??= scope.run(() => past.thread.items(historyItems));
      try {
        return cloneJson(await history);
      } catch (error) {
        history = undefined;
        throw error;
      }
    },
    async previous() {
      const latest = past.previous ? undefined : await scope.run(() => past.thread.latest());
      const turn = latest ? splitHostFields(latest) : past.previous;
      return turn && cloneJson({ response: turn.response, state: turn.hostFields.state });
    },
  };
  // Spreading would make the signal and the logger, which many handlers never use.
  return Object.defineProperties(own, Object.getOwnPropertyDescriptors(scope.context)) as ResponseContext;
}

/** A signal that follows another for a time, so that the listeners that a handler leaves on it do not pile up. */
function followUntil(source: AbortSignal, end: Promise<unknown>): AbortSignal {
  const follower = new AbortController();
  const abort = () => follower.abort(new Interruption("shutdown", "The host is shutting down."));
  if (source.aborted) abort();
  source.addEventListener("abort", abort);
  void end.then(() => source.removeEventListener("abort", abort));
  return follower.signal;
}
