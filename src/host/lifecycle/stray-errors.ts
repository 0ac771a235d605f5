import { currentScope } from "../context.js";

/**
 * Logs a promise that rejects with nobody waiting, which would otherwise end every user's run. An uncaught exception
 * still ends the process, because its state is then unknown, but it is logged first.
 */
export function logStrayErrors(): () => void {
  const onRejection = (err: unknown) => currentScope().log.error({ err }, "Unhandled rejection. The host goes on.");
  const onException = (err: unknown) => currentScope().log.fatal({ err }, "Uncaught exception.");
  process.on("unhandledRejection", onRejection).on("uncaughtExceptionMonitor", onException);
  return () => void process.off("unhandledRejection", onRejection).off("uncaughtExceptionMonitor", onException);
}
