import { Interruption } from "../errors.js";
import type { Delivery } from "../http/delivery.js";
import type { OpenServer } from "../http/server.js";
import type { Logger } from "../log/logger.js";
import type { HostServices } from "../protocol.js";
import { finishesWithin } from "../time.js";
import type { Pending } from "./pending.js";

const STALL_MILLISECONDS = 2000;
/** For storing the failure of interrupted runs, and the least that callbacks get. */
const SETTLE_MILLISECONDS = 5000;

/** Stops listening, waits for requests and runs, and interrupts those that miss the deadline. */
export async function drain(host: HostServices, deliveries: Pending<Delivery>, open?: OpenServer): Promise<void> {
  const { runs, limits, log } = host;
  open?.server.close();
  const idle = async () => {
    // In this order, because a request can still start a run.
    await deliveries.empty();
    await runs.ended();
  };
  const sweep = setInterval(() => {
    for (const delivery of deliveries.list()) {
      const stalled = performance.now() - (delivery.stalledSince ?? Number.POSITIVE_INFINITY);
      if (stalled > STALL_MILLISECONDS) delivery.drop("it is not reading, and the host is shutting down");
    }
  }, STALL_MILLISECONDS / 8);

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
  clearInterval(sweep);
  await open?.hangUp(STALL_MILLISECONDS);
}

/** Lets start-up end first, or it would open what the shutdown callbacks have already closed. */
export async function awaitStart(starting: Promise<unknown> | undefined, seconds: number, log: Logger): Promise<void> {
  if (await finishesWithin(starting, Math.max(seconds * 1000, SETTLE_MILLISECONDS))) return;
  log.warn("Start-up has not ended in time (limits.shutdownSeconds). Closing without it.");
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
