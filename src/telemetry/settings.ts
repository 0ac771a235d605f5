export type Signal = "traces" | "logs" | "metrics";

/** The deployment that this process is part of, as span attributes. One that is unknown is absent. */
export type Identity = Readonly<Record<string, string>>;

export interface AzureMonitorSettings {
  connectionString: string;
  /** Whether to send a token as well as the connection string's key. */
  entra: boolean;
}

export interface TelemetrySettings {
  identity: Identity;
  /** The signals that go to a destination, if there is one for them. */
  signals: Signal[];
  azureMonitor: AzureMonitorSettings | undefined;
  /** The protocol of each signal that has an endpoint. The exporters read their other variables themselves. */
  otlp: Partial<Record<Signal, string>>;
  /** Whether any signal has a destination. */
  exporting: boolean;
  /** Whether a trace is recorded even if the caller did not sample it. */
  sampleAll: boolean;
  /** How long spans and logs wait for company when no response or run ends. */
  delayMilliseconds: { traces: number; logs: number };
}

/** Gives a variable's value, or `undefined` if it is unset or blank. */
type Variables = (name: string) => string | undefined;

const SIGNALS: Signal[] = ["traces", "logs", "metrics"];
// The SDK's 5 s would strand a span that ends just after the flush, in a sandbox that is about to freeze.
const DELAY_MILLISECONDS = 250;

export function telemetrySettings(variable: Variables): TelemetrySettings {
  const is = (name: string, value: string) => variable(name)?.toLowerCase() === value;
  const delay = (name: string) => (Number(variable(name)) > 0 ? Number(variable(name)) : DELAY_MILLISECONDS);
  const connectionString = variable("APPLICATIONINSIGHTS_CONNECTION_STRING");
  const signals = SIGNALS.filter(
    (signal) => !is("OTEL_SDK_DISABLED", "true") && !is(`OTEL_${signal.toUpperCase()}_EXPORTER`, "none"),
  );
  const otlp: TelemetrySettings["otlp"] = {};
  for (const signal of signals) {
    const option = (name: string) =>
      variable(`OTEL_EXPORTER_OTLP_${signal.toUpperCase()}_${name}`) ?? variable(`OTEL_EXPORTER_OTLP_${name}`);
    if (option("ENDPOINT")) otlp[signal] = option("PROTOCOL")?.toLowerCase() ?? "http/protobuf";
  }
  return {
    identity: identity(variable),
    signals,
    azureMonitor: connectionString
      ? { connectionString, entra: is("APPLICATIONINSIGHTS_AUTH_MODE", "entra") }
      : undefined,
    otlp,
    exporting: signals.some((signal) => connectionString || otlp[signal]),
    sampleAll: Boolean(connectionString) && !variable("OTEL_TRACES_SAMPLER"),
    delayMilliseconds: { traces: delay("OTEL_BSP_SCHEDULE_DELAY"), logs: delay("OTEL_BLRP_SCHEDULE_DELAY") },
  };
}

function identity(variable: Variables): Identity {
  const name = variable("FOUNDRY_AGENT_NAME");
  const version = variable("FOUNDRY_AGENT_VERSION");
  return present({
    "gen_ai.agent.name": name,
    "gen_ai.agent.version": version,
    // This order follows second-hand reports of Microsoft's hosts. It is not FOUNDRY_AGENT_ID.
    "gen_ai.agent.id": variable("FOUNDRY_AGENT_INSTANCE_CLIENT_ID") ?? (name && version ? `${name}:${version}` : name),
    "microsoft.foundry.project.id": variable("FOUNDRY_PROJECT_ARM_ID"),
    "microsoft.session.id": variable("FOUNDRY_AGENT_SESSION_ID"),
    "microsoft.a365.agent.blueprint.id": variable("FOUNDRY_AGENT_BLUEPRINT_CLIENT_ID"),
    "microsoft.tenant.id": variable("FOUNDRY_AGENT_TENANT_ID"),
  });
}

/** The entries that are not empty. */
export function present<T>(entries: Record<string, T | undefined>): Record<string, T> {
  return Object.fromEntries(Object.entries(entries).filter(([, value]) => value)) as Record<string, T>;
}
