import type { StreamResponse } from "@a2a-js/sdk";
import type { A2ARequestHandler, ServerCallContext } from "@a2a-js/sdk/server";
import type { Scope } from "../../host/context.js";
import { shuttingDown } from "../../host/errors.js";
import type { Feed } from "../../host/http/feed.js";
import type { ActiveRun } from "../../host/lifecycle/workload.js";
import type { HostServices } from "../../host/protocol.js";
import { callOf } from "./rpc/call.js";
import type { RunningMethods } from "./rpc/guard.js";
import { weigh } from "./task/changes.js";
import { outcomeOf } from "./task/states.js";

type Stream = AsyncGenerator<StreamResponse, void, undefined>;

/** Runs the sends of an application's own handler as the host's runs, and keeps slow or absent callers from them. */
export function hostedMethods(handler: A2ARequestHandler, host: HostServices): RunningMethods {
  function begin(context: ServerCallContext): { scope: Scope; run: ActiveRun } {
    // A scope of its own, because a caller's disconnect cancels nothing.
    const scope = callOf(context).exchange.scope.fork();
    const run: ActiveRun = host.runs.begin("a2a", (reason) => scope.run(() => scope.abort(reason)));
    return { scope, run };
  }

  return {
    async sendMessage(request, context) {
      const { scope, run } = begin(context);
      try {
        const result = await scope.run(() => handler.sendMessage(request, context));
        run.end(("status" in result && outcomeOf(result.status)) || "completed");
        return result;
      } finally {
        run.end("failed");
      }
    },

    async *sendMessageStream(request, context) {
      const { scope, run } = begin(context);
      const feed = callOf(context).exchange.feed<StreamResponse>();
      // The SDK's handler stores an event only when it is read, so reading goes on after the caller has left.
      void scope.run(() => pump(() => handler.sendMessageStream(request, context), feed, run));
      yield* feed;
    },

    async *resubscribe(request, context) {
      const { exchange } = callOf(context);
      const feed = exchange.feed<StreamResponse>();
      const source = handler.resubscribe(request, context);
      // Shutdown waits for runs. A subscription that outlasts them has nothing left to wait for.
      const stop = () => void host.runs.ended().then(() => setTimeout(() => feed.end(shuttingDown()), 100));
      host.stopping.addEventListener("abort", stop);
      exchange.delivery.onClose(() => {
        host.stopping.removeEventListener("abort", stop);
        source.return().catch(() => {});
      });
      void pump(() => source, feed);
      yield* feed;
    },
  };
}

async function pump(source: () => Stream, feed: Feed<StreamResponse>, run?: ActiveRun): Promise<void> {
  let last: StreamResponse["payload"];
  try {
    for await (const event of source()) {
      last = event.payload;
      feed.push(event, weigh(event));
    }
    feed.end();
    run?.end((last && "status" in last.value && outcomeOf(last.value.status)) || "completed");
  } catch (error) {
    feed.end(error ?? new Error("The request handler threw nothing."));
    run?.end("failed");
  }
}
