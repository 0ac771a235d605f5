import type { Server } from "node:http";
import type { Delivery } from "./delivery.js";
import { Interruption } from "./errors.js";
import type { Logger } from "./log.js";
import type { Pending } from "./pending.js";
import type { HostServices } from "./protocol.js";
import { finishesWithin } from "./time.js";

const STALL_MILLISECONDS = 2000;
/** For storing the failure of interrupted runs, and the least that callbacks get. */
const SETTLE_MILLISECONDS = 5000;

/** Stops listening, waits for requests and runs, and interrupts those that miss the deadline. */
export async function drain(host: HostServices, deliveries: Pending<Delivery>, server?: Server): Promise<void> {
  const { runs, limits, log } = host;
  const socketsClosed = server && new Promise((resolve) => server.close(resolve));
  const idle = async () => {
    // A request can start a run, and the other way round it cannot.
    await deliveries.empty();
    await runs.ended();
  };
  const sweep = setInterval(() => {
    server?.closeIdleConnections();
    for (const delivery of deliveries.list()) {
      const stalled = performance.now() - (delivery.stalledSince ?? Number.POSITIVE_INFINITY);
      if (stalled > STALL_MILLISECONDS) delivery.drop("it is not reading, and the host is shutting down");
    }
  }, 50);

  if (!(await finishesWithin(idle(), limits.shutdownSeconds * 1000))) {
    log.warn(
      { runs: runs.size, requests: deliveries.size },
      "The shutdown deadline has passed. Interrupting the rest.",
    );
    const reason = new Interruption("shutdown", "The host shut down before the work was finished.");
    runs.interruptAll(reason);
    for (const { scope } of deliveries.list()) scope.run(() => scope.abort(reason));
    await finishesWithin(runs.ended(), SETTLE_MILLISECONDS);
    await finishesWithin(deliveries.empty(), STALL_MILLISECONDS / 2);
    for (const delivery of deliveries.list()) delivery.drop("the shutdown deadline has passed");
  }
  // The last responses may still be on their way out.
  await finishesWithin(socketsClosed, STALL_MILLISECONDS);
  clearInterval(sweep);
  server?.closeAllConnections();
}

/** Runs the steps in order within one time limit. One that throws or hangs does not keep the next from running. */
export async function runSteps(steps: (() => unknown)[], seconds: number, log: Logger): Promise<void> {
  const deadline = performance.now() + (seconds * 1000 || SETTLE_MILLISECONDS);
  for (const step of steps) {
    try {
      const inTime = await finishesWithin(step(), Math.max(deadline - performance.now(), 250));
      if (!inTime) log.warn("A shutdown step ran out of time (limits.shutdownSeconds).");
    } catch (error) {
      log.error({ err: error }, "A shutdown step failed.");
    }
  }
}
