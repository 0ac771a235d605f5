interface Registered {
  trace?: { getDelegate?(): { forceFlush?(): unknown } };
  metrics?: unknown;
  context?: unknown;
  propagation?: unknown;
}

const API_KEY = Symbol.for("opentelemetry.js.api.1");
const NOTHING: Registered = {};

/** What has been registered with any copy of `@opentelemetry/api`. Importing it to ask would take 35 ms. */
export function registered(): Registered {
  return (globalThis as { [API_KEY]?: Registered })[API_KEY] ?? NOTHING;
}
