import { resolve } from "node:path";
import { pathToFileURL } from "node:url";

export type Api = typeof import("@opentelemetry/api");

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
  return Reflect.get(globalThis, API_KEY) ?? NOTHING;
}

/**
 * The copy of the API to register with. The SDK that runs on Node 20 needs 1.9, so an application on 1.10 has a copy
 * of its own, which would ignore what an older one registered. The other way round works.
 */
export async function applicationApi(): Promise<Api> {
  const path = applicationApiPath();
  // From 1.10 on the package has two builds, and a tracer that is made early follows only its own.
  return path?.endsWith(".cjs")
    ? import(pathToFileURL(path.replace(/cjs$/, "mjs")).href)
    : import("@opentelemetry/api");
}

function applicationApiPath(): string | undefined {
  // Not imported: an application's ESM bundle declares this name in its banner.
  const { createRequire } = process.getBuiltinModule("node:module");
  try {
    return createRequire(resolve(process.argv[1] ?? "[eval]")).resolve("@opentelemetry/api");
  } catch {
    return undefined;
  }
}
