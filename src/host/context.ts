import { AsyncLocalStorage } from "node:async_hooks";
import { findRequestWith, traceRequest } from "../telemetry/ambient.js";
import type { RequestTrace } from "../telemetry/request-trace.js";
import { readConfig } from "./config.js";
import type { TokenCredential } from "./credential.js";
import type { BufferClaim } from "./http/buffers.js";
import { CALL_ID_HEADER, type RequestIds } from "./http/headers.js";
import { createLogger, type Logger, membersOf } from "./log/logger.js";

/** What the host knows about the request being served. Outside a request the ids are `undefined`. */
export interface RequestContext {
  /** Foundry's handle on this request. Treat it as a secret. */
  readonly callId: string | undefined;
  /** The caller as Foundry knows it: the key for per-user data. */
  readonly userId: string | undefined;
  readonly sessionId: string | undefined;
  /** Connects the caller's report with the logs, the trace and the audit record. */
  readonly correlationId: string | undefined;
  /** The caller's `x-client-*` headers, with lower-case names. They can hold secrets. */
  readonly clientHeaders: Readonly<Record<string, string>>;
  /** Aborts when the work is no longer wanted. Its `reason.code` says why. */
  readonly signal: AbortSignal;
  /** A pino logger that puts the ids on every line. */
  readonly log: Logger;
  /** The headers to add to a call to a Foundry service. */
  platformHeaders(): Record<string, string>;
}

/** What a scope takes from the host that it runs in. */
export interface Surroundings {
  log: Logger;
  credential?: TokenCredential;
}

const storage = new AsyncLocalStorage<Scope>();
findRequestWith(() => storage.getStore()?.ids.headers);

/** The host's side of a request context. Its signal and logger are costly, so they are made on first use. */
export class Scope {
  readonly host: Surroundings;
  readonly ids: Partial<RequestIds>;
  /** The ids as they go on each log line. */
  logFields: Record<string, string | undefined>;
  /** The request's place in its trace, if anything records traces. */
  trace: RequestTrace | undefined;
  /** What the request holds in memory. A run that outlives the request keeps it counted. */
  buffers: BufferClaim | undefined;
  /** The entry into an agent's `run` that this scope is for. A WeakMap would keep it in memory for far longer. */
  replay: object | undefined;
  #controller: AbortController | undefined;
  #reason: Error | undefined;
  #log: Logger | undefined;
  #logMembers: string | undefined;
  #context: RequestContext | undefined;

  constructor(host: Surroundings, ids: Partial<RequestIds> = {}, logFields?: Scope["logFields"]) {
    this.host = host;
    this.ids = ids;
    this.logFields = logFields ?? {
      correlationId: ids.correlationId,
      requestId: ids.requestId,
      clientRequestId: ids.clientRequestId,
      sessionId: ids.sessionId,
      userId: ids.userId,
    };
  }

  /** Makes this the current scope for `work` and all that it starts. */
  run<T>(work: () => T): T {
    this.trace ??= traceRequest(this.ids);
    return this.trace ? this.trace.run(() => storage.run(this, work)) : storage.run(this, work);
  }

  /** The same request with a signal of its own, for work that may outlive the caller. */
  fork(logFields?: Scope["logFields"]): Scope {
    const fork = new Scope(this.host, this.ids, logFields ? { ...this.logFields, ...logFields } : this.logFields);
    if (!logFields) fork.#logMembers = this.logMembers;
    fork.trace = this.trace;
    fork.buffers = this.buffers;
    return fork;
  }

  /** Records the session that a protocol resolved, and its other ids for the log. Call it before user code runs. */
  identify(fields: { sessionId?: string } & Scope["logFields"]): void {
    this.ids.sessionId = fields.sessionId ?? this.ids.sessionId;
    this.logFields = { ...this.logFields, ...fields };
    this.#log = this.#logMembers = this.#context = undefined;
  }

  abort(reason: Error): void {
    this.#reason ??= reason;
    this.#controller?.abort(reason);
  }

  /** Unlike `signal.aborted`, this does not make the signal. */
  get isAborted(): boolean {
    return this.#reason !== undefined;
  }

  get signal(): AbortSignal {
    if (!this.#controller) {
      this.#controller = new AbortController();
      if (this.#reason) this.#controller.abort(this.#reason);
    }
    return this.#controller.signal;
  }

  get log(): Logger {
    this.#log ??= this.host.log.child(this.logFields);
    return this.#log;
  }

  /** `logFields` as JSON. */
  get logMembers(): string {
    this.#logMembers ??= membersOf(this.logFields);
    return this.#logMembers;
  }

  /** A plain object, so that users can spread and destructure it. */
  get context(): RequestContext {
    const { callId, userId, sessionId, correlationId, clientHeaders = {} } = this.ids;
    const platformHeaders = (): Record<string, string> => (callId ? { [CALL_ID_HEADER]: callId } : {});
    this.#context ??= this.withSignalAndLog({
      callId,
      userId,
      sessionId,
      correlationId,
      clientHeaders,
      platformHeaders,
    });
    return this.#context;
  }

  /** Adds the two members that are costly, and that many agents never use, as getters. */
  withSignalAndLog<Context extends object>(context: Context): Context & Pick<RequestContext, "signal" | "log"> {
    Object.defineProperty(context, SCOPE, { value: this });
    Object.defineProperty(context, "signal", SIGNAL);
    return Object.defineProperty(context, "log", LOG) as never;
  }
}

const SCOPE = Symbol("scope");

// All contexts share these getters. V8 keeps a literal's own getters, with all that they reach, until a full collection.
const [SIGNAL, LOG] = [lazyMember("signal"), lazyMember("log")];

function lazyMember(name: "signal" | "log"): PropertyDescriptor {
  function get(this: { [SCOPE]: Scope }) {
    return this[SCOPE][name];
  }
  return { get, enumerable: true, configurable: true };
}

const openHosts: Surroundings[] = [];
let noHost: Surroundings | undefined;

/** Lends a host's logger and credential to code outside any request, until the returned function is called. */
export function surround(host: Surroundings): () => void {
  openHosts.push(host);
  return () => void openHosts.splice(openHosts.indexOf(host), 1);
}

/** The scope of the request being served, else an empty one. */
export function currentScope(): Scope {
  const scope = storage.getStore();
  if (scope) return scope;
  noHost ??= {
    get log() {
      return createLogger(readConfig());
    },
  };
  return new Scope(openHosts.at(-1) ?? noHost);
}

/**
 * The context of the request being served. It follows awaits, generators and work that outlives the request.
 *
 * @example
 * const { userId, signal, log } = getRequestContext();
 */
export function getRequestContext(): RequestContext {
  return currentScope().context;
}
