import { inTurn, report, show, target } from "../figures.js";
import { sendTasks } from "../load.js";
import { withServer, withServices } from "../processes.js";

export async function startup() {
  await withServices(async ({ env, headers, collector }) => {
    const contenders = [
      { label: "stock", name: "stock" },
      { label: "bare", name: "bare" },
      { label: "ours", name: "ours" },
      { label: "ours, hosted with an exporter", name: "ours", env: { ...env, OTEL_EXPORTER_OTLP_ENDPOINT: collector } },
    ];
    const results = await inTurn(21, contenders, ({ name, env }) =>
      withServer(name, { env, probe: false }, async ({ port, readyMs, startedAt }) => {
        await sendTasks(port, { calls: 1, connections: 1, headers });
        return { readyMs, answerMs: performance.now() - startedAt };
      }),
    );
    for (const [index, { readyMs, answerMs }] of results.entries()) {
      report(`${contenders[index].label}: ready in ${show(readyMs)} ms, first answer at ${show(answerMs)} ms`);
    }
    const [stock, , local, hosted] = results;
    target(Math.max(local.readyMs, hosted.readyMs) <= stock.readyMs, "ready no later than stock");
  });
}
