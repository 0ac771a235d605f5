import type { Exchange } from "../../host/http/exchange.js";
import type { InvocationIds } from "../../host/http/invocation-ids.js";
import type { RunOutcome, Workload } from "../../host/lifecycle/workload.js";
import { callHandler, type InvocationHandler } from "./handler.js";

/** Answers `POST /invocations`. */
export type Invoke = (exchange: Exchange, ids: InvocationIds) => Promise<Response>;

/** Makes each call of a handler a run, which lasts until the handler has returned and its body has ended. */
export function invokeHandler(handler: InvocationHandler, runs: Workload): Invoke {
  return async (exchange, ids) => {
    const { scope, delivery } = exchange;
    const run = runs.begin("invocations", (reason) => {
      scope.run(() => scope.abort(reason));
      run.end("failed");
    });
    let status = 500;
    try {
      const response = await callHandler(handler, exchange, ids);
      status = response.status;
      return response;
    } finally {
      delivery.onClose(() => run.end(outcomeOf(status, exchange)));
    }
  };
}

function outcomeOf(status: number, { scope, delivery }: Exchange): RunOutcome {
  if (scope.signal.aborted) return "canceled";
  if (status >= 500 || delivery.failed) return "failed";
  return status >= 400 ? "rejected" : "completed";
}
