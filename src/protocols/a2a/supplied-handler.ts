import { setTimeout as sleep } from "node:timers/promises";
import type { StreamResponse, Task } from "@a2a-js/sdk";
import type { A2ARequestHandler, ServerCallContext } from "@a2a-js/sdk/server";
import { taskRecordsOf } from "../../foundry/task-records.js";
import type { Scope } from "../../host/context.js";
import { shuttingDown } from "../../host/errors.js";
import type { Feed } from "../../host/http/feed.js";
import type { ActiveRun, RunOutcome } from "../../host/lifecycle/workload.js";
import type { HostServices } from "../../host/protocol.js";
import { keepAwake } from "./keep-awake.js";
import { callOf } from "./rpc/call.js";
import { isProtocolError } from "./rpc/errors.js";
import type { RunningMethods } from "./rpc/guard.js";
import { weigh } from "./task/changes.js";
import { isRunning, isSameStatus, outcomeOf } from "./task/states.js";

type Stream = AsyncGenerator<StreamResponse, void, undefined>;

const FIRST_POLL_MILLISECONDS = 250;
const LONGEST_POLL_MILLISECONDS = 5000;
/** A handler can leave a task running for ever, which must not keep a sandbox awake for ever. */
const STALLED_MILLISECONDS = 3_600_000;

/** Runs the sends of an application's own handler as the host's runs, and keeps slow or absent callers from them. */
export function hostedMethods(handler: A2ARequestHandler, host: HostServices): RunningMethods {
  const records = taskRecordsOf(host);

  function begin(context: ServerCallContext): { scope: Scope; run: ActiveRun; release: (() => void) | undefined } {
    const { exchange } = callOf(context);
    // A scope of its own, because a caller's disconnect cancels nothing.
    const scope = exchange.scope.fork();
    const run: ActiveRun = host.runs.begin("a2a", (reason) => scope.run(() => scope.abort(reason)));
    return { scope, run, release: records && keepAwake(records, exchange) };
  }

  /** A handler does not say when the work behind an early answer ends, so its task is polled. */
  async function whileRunning(first: Task, context: ServerCallContext): Promise<void> {
    const request = { id: first.id, tenant: context.tenant ?? "", historyLength: 0 };
    let [task, changedAt, delay] = [first, performance.now(), FIRST_POLL_MILLISECONDS];
    while (isRunning(task.status) && performance.now() - changedAt < STALLED_MILLISECONDS) {
      await sleep(delay, undefined, { signal: host.stopping, ref: false });
      delay = Math.min(delay * 2, LONGEST_POLL_MILLISECONDS);
      const read = await handler.getTask(request, context).catch((error) => {
        if (isProtocolError(error)) throw error;
        return task;
      });
      const isSame = isSameStatus(read.status, task.status) && weigh(read.artifacts) === weigh(task.artifacts);
      if (!isSame) changedAt = performance.now();
      task = read;
    }
  }

  return {
    async sendMessage(request, context) {
      const { scope, run, release } = begin(context);
      let task: Task | undefined;
      try {
        const result = await scope.run(() => handler.sendMessage(request, context));
        if ("status" in result) task = result;
        run.end(outcomeOf(task?.status) ?? "completed");
        return result;
      } finally {
        run.end("failed");
        // Shutdown, or a task that has gone, ends the polling with an error.
        if (release && task && isRunning(task.status))
          void host.runs.waitFor(whileRunning(task, context).then(release, release));
        else release?.();
      }
    },

    async *sendMessageStream(request, context) {
      const { scope, run, release } = begin(context);
      const feed = callOf(context).exchange.feed<StreamResponse>();
      // The SDK's handler stores an event only when it is read, so reading goes on after the caller has left.
      void scope.run(() =>
        pump(
          () => handler.sendMessageStream(request, context),
          feed,
          (outcome) => {
            release?.();
            run.end(outcome);
          },
        ),
      );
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

async function pump(
  source: () => Stream,
  feed: Feed<StreamResponse>,
  onEnd?: (outcome: RunOutcome) => void,
): Promise<void> {
  let last: StreamResponse["payload"];
  try {
    for await (const event of source()) {
      last = event.payload;
      feed.push(event, weigh(event));
    }
    feed.end();
    onEnd?.((last && "status" in last.value && outcomeOf(last.value.status)) || "completed");
  } catch (error) {
    feed.end(error ?? new Error("The request handler threw nothing."));
    onEnd?.("failed");
  }
}
