// Foundry's emulated storage and an OTLP collector that discards, in a process of their own.
import { once } from "node:events";
import { createServer } from "node:http";
import { startFoundryServices } from "foundry-agent-host/emulator";

const services = await startFoundryServices();
let exports = 0;
const collector = createServer((request, response) => request.resume().on("end", () => response.end(void exports++)));
await once(collector.listen(0, "127.0.0.1"), "listening");

process.on("disconnect", () => process.exit());
process.on("message", ({ latencyMs = services.faults.latencyMs }) => {
  services.faults.latencyMs = latencyMs;
  process.send({
    env: { ...services.env, FOUNDRY_AGENT_NAME: "bench" },
    headers: { "x-agent-user-id": "ada", "x-agent-foundry-call-id": services.callIdFor("ada") },
    collector: `http://127.0.0.1:${collector.address().port}`,
    requests: services.requests.count,
    exports,
  });
});
