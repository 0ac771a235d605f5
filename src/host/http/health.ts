import { finishesWithin } from "../time.js";
import type { Exchange } from "./exchange.js";

/** Passes unless it throws, returns `false` or takes too long. The signal aborts when its time is up. */
export type HealthCheck = (signal: AbortSignal) => unknown;

/** Answers `GET /health`. Why a check failed goes to the log only. */
export async function health(
  checks: Record<string, HealthCheck>,
  seconds: number,
  exchange: Exchange,
): Promise<Response> {
  async function judge(name: string, check: HealthCheck): Promise<"healthy" | "unhealthy" | "timeout"> {
    const timeUp = new AbortController();
    try {
      const result = check(timeUp.signal);
      if (await finishesWithin(result, seconds * 1000)) return (await result) === false ? "unhealthy" : "healthy";
      timeUp.abort();
      exchange.scope.log.warn({ check: name }, `A health check took over ${seconds} s (limits.healthSeconds).`);
      return "timeout";
    } catch (error) {
      exchange.scope.log.warn({ check: name, err: error }, "A health check failed.");
      return "unhealthy";
    }
  }

  const results = await Promise.all(
    Object.entries(checks).map(async ([name, check]) => [name, await judge(name, check)]),
  );
  const isHealthy = results.every(([, result]) => result === "healthy");
  const report = { status: isHealthy ? "healthy" : "unhealthy", checks: Object.fromEntries(results) };
  return exchange.reply(report, isHealthy ? 200 : 503);
}
