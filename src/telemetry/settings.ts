export type Signal = "traces" | "logs" | "metrics";

/** The deployment that this process is part of, as span attributes. One that is unknown is absent. */
export type Identity = Readonly<Record<string, string>>;

export interface AzureMonitorSettings {
  connectionString: string;
  /** Whether to send a token as well as the connection string's key. */
  entra: boolean;
}

/** A variable's value, with its name for a warning. */
export interface Setting {
  name: string;
  value: string;
}

/** Where one signal goes. The exporters read their other variables themselves. */
export interface OtlpSettings {
  endpoint: Setting;
  /** What to add to the endpoint. One that is set for a single signal is used as it is. */
  path: string;
  protocol: Setting | undefined;
}

export interface TelemetrySettings {
  identity: Identity;
  /** The signals that go to a destination, if there is one for them. */
  signals: Signal[];
  azureMonitor: AzureMonitorSettings | undefined;
  otlp: Partial<Record<Signal, OtlpSettings>>;
  /** Whether any signal has a destination. */
  exporting: boolean;
  /** Whether messages, and the input and output of tools, go on spans. */
  capturesContent: boolean;
  sampler: { name: string; argument: string | undefined };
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
  for (const signal of signals) otlp[signal] = otlpSettings(variable, signal);
  return {
    identity: identity(variable),
    signals,
    azureMonitor: connectionString
      ? { connectionString, entra: is("APPLICATIONINSIGHTS_AUTH_MODE", "entra") }
      : undefined,
    otlp,
    exporting: signals.some((signal) => connectionString || otlp[signal]),
    capturesContent: is("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "true"),
    sampler: {
      // The portal should show a call even if its caller did not sample the trace.
      name: variable("OTEL_TRACES_SAMPLER") ?? (connectionString ? "always_on" : "parentbased_always_on"),
      argument: variable("OTEL_TRACES_SAMPLER_ARG"),
    },
    delayMilliseconds: { traces: delay("OTEL_BSP_SCHEDULE_DELAY"), logs: delay("OTEL_BLRP_SCHEDULE_DELAY") },
  };
}

function otlpSettings(variable: Variables, signal: Signal): OtlpSettings | undefined {
  function setting(option: string): Setting | undefined {
    const name = `OTEL_EXPORTER_OTLP_${option}`;
    const value = variable(name);
    return value ? { name, value } : undefined;
  }
  const own = setting(`${signal.toUpperCase()}_ENDPOINT`);
  const endpoint = own ?? setting("ENDPOINT");
  const protocol = setting(`${signal.toUpperCase()}_PROTOCOL`) ?? setting("PROTOCOL");
  return endpoint && { endpoint, path: own ? "" : `/v1/${signal}`, protocol };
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

/** A caller's value if it is fit to be an attribute. A long one would be sent again with every span and line. */
export function shortId(value: unknown): string | undefined {
  return typeof value === "string" && value !== "" && value.length <= 1024 ? value : undefined;
}
