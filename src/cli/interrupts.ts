const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

/** Calls `cleanUp` on the first signal, and ends the process at a later one. It gives a function that stops listening. */
export function onInterrupt(cleanUp: () => void): () => void {
  let firstAt: number | undefined;
  function onSignal(): void {
    if (firstAt === undefined) {
      firstAt = performance.now();
      cleanUp();
    } else if (performance.now() - firstAt > 1000) {
      // Under npm one Ctrl-C arrives twice, hence the second's grace.
      process.exit(130);
    }
  }
  for (const signal of SIGNALS) process.on(signal, onSignal);
  return () => {
    for (const signal of SIGNALS) process.off(signal, onSignal);
  };
}
