// Foundry's emulated storage, and an OTLP collector and an Azure Monitor endpoint that discard, in a process of their own.
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { join } from "node:path";
import { startFoundryServices } from "foundry-agent-host/emulator";
import { loopbackCertificate } from "../../test/telemetry/support/certificate.ts";

const services = await startFoundryServices();
let exports = 0;
const collector = createServer((request, response) => request.resume().on("end", () => response.end(void exports++)));
await once(collector.listen(0, "127.0.0.1"), "listening");

const tls = loopbackCertificate();
const authority = join(process.argv[2], "authority.pem");
writeFileSync(authority, tls.cert);
const ingestion = createTlsServer(tls, (request, response) => request.resume().on("end", () => response.end("{}")));
await once(ingestion.listen(0, "127.0.0.1"), "listening");

process.on("disconnect", () => process.exit());
process.on("message", ({ latencyMs = services.faults.latencyMs }) => {
  services.faults.latencyMs = latencyMs;
  process.send({
    env: { ...services.env, FOUNDRY_AGENT_NAME: "bench" },
    headers: { "x-agent-user-id": "ada", "x-agent-foundry-call-id": services.callIdFor("ada") },
    collector: `http://127.0.0.1:${collector.address().port}`,
    azureMonitor: {
      APPLICATIONINSIGHTS_CONNECTION_STRING: `InstrumentationKey=${crypto.randomUUID()};IngestionEndpoint=https://127.0.0.1:${ingestion.address().port}`,
      APPLICATION_INSIGHTS_NO_STATSBEAT: "true",
      NODE_EXTRA_CA_CERTS: authority,
    },
    requests: services.requests.count,
    exports,
  });
});
