import { flushLog, type Logger } from "../log/logger.js";

/** Shuts down on the first signal. A second Ctrl-C ends the process at once. */
export function shutDownOnSignals(close: () => Promise<void>, log: Logger): () => void {
  let firstAt: number | undefined;
  function onSignal(signal: NodeJS.Signals): void {
    if (firstAt === undefined) {
      firstAt = performance.now();
      log.info({ signal }, "Shutting down.");
      void close().then(() => exit(0));
    } else if (signal === "SIGINT" && performance.now() - firstAt > 1000) {
      // Under npm one Ctrl-C arrives twice, hence the second's grace.
      process.exit(130);
    }
  }
  const signals = ["SIGTERM", "SIGINT", "SIGBREAK"] as const;
  for (const signal of signals) process.on(signal, onSignal);
  return () => {
    if (firstAt === undefined) for (const signal of signals) process.off(signal, onSignal);
  };
}

/** Ends the process once the log has left it, even if the application still holds timers or sockets. */
export function exit(code: number): void {
  flushLog();
  process.stdout.write("", () => process.exit(code));
  setTimeout(() => process.exit(code), 1000);
}
