import { randomUUID } from "node:crypto";
import { CORRELATION_ID_HEADER } from "../../host/http/headers.js";
import type { Attempt, Client, RemoteError, Reply } from "../remote/client.js";
import { diagnose } from "../remote/diagnosis.js";
import { caught } from "../remote/probe.js";
import { type Target, withQuery } from "../remote/target.js";
import { withProgress } from "../terminal.js";
import type { Status } from "../verdicts.js";

export interface Result {
  step: string;
  status: Status;
  /** What was found. For a warning or an error, the cause. */
  detail: string;
  /** A stable name for the cause. */
  code?: string;
  next?: string;
}

export type FoundryTarget = Target & { foundry: NonNullable<Target["foundry"]> };

/** What the steps came across, for `--report`. */
export interface Seen {
  record?: unknown;
  /** The protocols of the active version. */
  served?: string[];
  card?: unknown;
  sessionId?: string | undefined;
  /** The reply to reading a response back. */
  response?: Reply | RemoteError;
  /** The reply to a streamed A2A message. */
  stream?: { attempt: Attempt } | RemoteError;
}

/** What the steps of one `doctor` run share. */
export class Visit {
  readonly results: Result[] = [];
  readonly seen: Seen = {};
  /** Sent with every request of the run. */
  readonly correlationId: string = randomUUID();
  /** Whether to make the requests that only a report needs. */
  isReporting = false;
  readonly target: FoundryTarget;
  readonly #client: Client;
  readonly #seconds: number;
  readonly #onResult: (result: Result) => void;

  constructor(target: FoundryTarget, client: Client, seconds: number, onResult: (result: Result) => void) {
    this.target = target;
    this.#client = client.with({ headers: () => ({ [CORRELATION_ID_HEADER]: this.correlationId }) });
    this.#seconds = seconds;
    this.#onResult = onResult;
  }

  get attempts(): Client["attempts"] {
    return this.#client.attempts;
  }

  /** Makes requests within the time limit, with progress shown. */
  ask<T>(label: string, requests: (client: Client) => Promise<T>): Promise<T | RemoteError> {
    return withProgress(label, () => caught(requests(this.#client.within(this.#seconds))));
  }

  /** One call of Foundry's REST API. */
  rest(label: string, method: string, url: string, body?: object): Promise<Reply | RemoteError> {
    return this.ask(label, (client) => client.request(method, withQuery(url, { "api-version": "v1" }), body));
  }

  report(result: Result): void {
    this.results.push(result);
    this.#onResult(result);
  }

  pass(step: string, detail: string): void {
    this.report({ step, status: "pass", detail });
  }

  skip(step: string, detail: string): void {
    this.report({ step, status: "skipped", detail });
  }

  fail(step: string, error: RemoteError, status: Status = "error"): void {
    const { code, cause, next } = diagnose(error, this.target);
    this.report({ step, status, detail: cause, code, next });
  }
}
