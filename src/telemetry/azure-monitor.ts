import { randomUUID } from "node:crypto";
import type { AzureMonitorExporterOptions } from "@azure/monitor-opentelemetry-exporter";
import type { Destination, Exporter } from "./outlet.js";
import type { AzureMonitorSettings } from "./settings.js";

export type Credential = NonNullable<AzureMonitorExporterOptions["credential"]>;
type Policy = NonNullable<AzureMonitorExporterOptions["additionalPolicies"]>[number]["policy"];

const TIMEOUT_MILLISECONDS = 10_000;

export function azureMonitor({ connectionString, entra }: AzureMonitorSettings, credential: Credential): Destination {
  const exporters = () => import("./azure-exporters.js");
  const options = (): AzureMonitorExporterOptions => ({
    connectionString: tidied(connectionString),
    ...(entra && { credential }),
    // A sandbox's temporary files are lost before they would be sent, and all of its users can read them.
    disableOfflineStorage: true,
    additionalPolicies: [{ position: "perCall", policy }],
  });
  return {
    name: "Azure Monitor",
    traces: async () => keepAttributes(new (await exporters()).AzureMonitorTraceExporter(options())),
    logs: async () => keepAttributes(new (await exporters()).AzureMonitorLogExporter(options())),
    metrics: async () => new (await exporters()).AzureMonitorMetricExporter(options()),
  };
}

/** The exporter misreads a space, a final semicolon or a quote, and may then send to Azure's global endpoint. */
function tidied(connectionString: string): string {
  const pairs = connectionString.replace(/\s*=\s*/g, "=").match(/[^;\s]+/g) ?? [];
  const hasKey = pairs.some((pair) => /^InstrumentationKey=/i.test(pair));
  if (hasKey && pairs.every((pair) => /^\w+=[^"'=]*$/.test(pair))) return pairs.join(";");
  throw new Error(
    "APPLICATIONINSIGHTS_CONNECTION_STRING must look like InstrumentationKey=KEY;IngestionEndpoint=URL, without quotes.",
  );
}

// The exporter drops these attributes, though Foundry's portal finds spans by them. They pass it under another name.
const DROPPED = /^(microsoft\.(foundry|session|a365|tenant)\.|error\.type$)/;
const DISGUISE = randomUUID();

function keepAttributes<T extends Exporter<{ attributes: object }[]>>(exporter: T): T {
  const send = exporter.export.bind(exporter);
  exporter.export = (batch, done) => send(batch.map(disguised), done);
  return exporter;
}

/** A copy, because other exporters get the same span or record. */
function disguised<T extends { attributes: object }>(item: T): T {
  const entries = Object.entries(item.attributes).map(([key, value]) => [
    DROPPED.test(key) ? DISGUISE + key : key,
    value,
  ]);
  return Object.create(item, { attributes: { value: Object.fromEntries(entries) } });
}

const policy: Policy = {
  name: "foundry-agent-host",
  async sendRequest(request, next) {
    request.body = String(request.body).replaceAll(DISGUISE, "");
    request.abortSignal = AbortSignal.timeout(TIMEOUT_MILLISECONDS);
    // Without offline storage, the exporter counts each failure that it recognizes as a success.
    const response = await next(request).catch((cause) => {
      throw new Error("The ingestion endpoint could not be called.", { cause });
    });
    if (response.status >= 400) throw new Error(`The ingestion endpoint answered ${response.status}.`);
    return response;
  },
};
