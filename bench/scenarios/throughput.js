import { inTurn, report, show, target } from "../figures.js";
import { measureRate } from "../load.js";
import { withServer, withServices } from "../processes.js";

const line = ({ rate, p50, p99, cpu }) =>
  `${show(rate)} calls/s, p50 ${show(p50)} ms, p99 ${show(p99)} ms, ${show(cpu)} µs of processor time a call`;

export async function throughput() {
  const names = ["ours", "stock", "bare"];
  const results = await inTurn(5, names, (name) => withServer(name, {}, (server) => measureRate(server, 30_000)));
  for (const [index, name] of names.entries()) report(`${name}: ${line(results[index])}`);
  const [ours, stock, bare] = results;
  target(
    ours.rate >= 3 * stock.rate,
    `${show(ours.rate / stock.rate)} times the stock rate (at least 3; bare is ${show(bare.rate / stock.rate)})`,
  );
  target(ours.p99 < stock.p99, "a lower p99 than stock");
}

export async function tracing() {
  await withServices(async ({ collector, state }) => {
    const settings = [{}, { OTEL_EXPORTER_OTLP_ENDPOINT: collector }];
    const [off, on] = await inTurn(3, settings, (env) =>
      withServer("ours", { env }, (server) => measureRate(server, 15_000)),
    );
    if ((await state()).exports === 0) throw new Error("Nothing was exported.");
    report(`off: ${line(off)}`);
    report(`spans, logs and metrics over OTLP: ${line(on)}`);
  });
}
