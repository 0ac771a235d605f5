import { setTimeout as sleep } from "node:timers/promises";
import { errorCodes } from "../../client/failure.js";
import { type Content, contentOf, eventsOf, isStream, type ServerEvent } from "../../client/stream.js";
import { valueAt } from "../../host/fields.js";
import { PATIENT_DISPATCHER } from "./dispatcher.js";

/** One request, and what came of it. */
export interface Attempt {
  method: string;
  url: string;
  /** `undefined` when no reply came. */
  status?: number;
  headers?: Headers;
  hadToken: boolean;
}

/** A request that got no reply, an HTTP error, a JSON-RPC error or a reply that is not of its protocol. */
export class RemoteError extends Error {
  override name = "RemoteError";
  readonly attempt: Attempt;
  readonly body: unknown;

  constructor(message: string, attempt: Attempt, body?: unknown) {
    super(message);
    this.attempt = attempt;
    this.body = body;
  }

  /** A number in JSON-RPC, and a name in Foundry's REST errors. */
  get code(): unknown {
    return valueAt(this.body, ["error", "code"]);
  }

  /** The names that the body gives the error, also in JSON-RPC's details. */
  get codes(): string[] {
    return errorCodes(this.body);
  }
}

/** Its content is empty if it is a stream of events. */
export interface Reply extends Content {
  attempt: Attempt;
  events?: AsyncIterable<ServerEvent>;
}

export interface ClientOptions {
  /** The only origin that gets the token and the headers. */
  origin: string;
  token?: string | undefined;
  headers?: () => Record<string, string>;
  signal?: AbortSignal | undefined;
  attempts?: Attempt[];
}

const LONGEST_USER_NAME = 64;

export class Client {
  readonly attempts: Attempt[];
  readonly #options: ClientOptions;

  constructor(options: ClientOptions) {
    this.attempts = options.attempts ?? [];
    this.#options = { ...options, attempts: this.attempts };
  }

  /** A client that differs in these options, and adds to the same list of attempts. */
  with(options: Partial<ClientOptions>): Client {
    return new Client({ ...this.#options, ...options });
  }

  /** A client that also gives up when this signal aborts. */
  until(signal: AbortSignal): Client {
    return this.with({ signal: AbortSignal.any([signal, this.#options.signal ?? signal]) });
  }

  within(seconds: number): Client {
    const deadline = new AbortController();
    setTimeout(() => deadline.abort(new Error(`no answer within ${seconds} s`)), seconds * 1000).unref();
    return this.until(deadline.signal);
  }

  /** Waits between two polls. After an abort, it is the next request that fails. */
  async pause(milliseconds: number): Promise<void> {
    await sleep(milliseconds, undefined, { signal: this.#options.signal }).catch(() => {});
  }

  /** Sends a string as it is, and any other body as JSON. A status from 400 on throws. */
  async request(method: string, url: string, body?: unknown, headers: Record<string, string> = {}): Promise<Reply> {
    const { origin, token, signal = null } = this.#options;
    const isOwn = new URL(url).origin === origin;
    const attempt: Attempt = { method, url, hadToken: isOwn && Boolean(token) };
    this.attempts.push(attempt);
    const sent = {
      ...(body !== undefined && { "content-type": "application/json" }),
      ...headers,
      ...(isOwn && this.#options.headers?.()),
      // fetch itself drops this header when a redirect leaves the origin.
      ...(attempt.hadToken && { authorization: `Bearer ${token}` }),
    };
    try {
      const text = typeof body === "string" ? body : JSON.stringify(body);
      return await this.#read(
        await fetch(url, { method, headers: sent, body: text, signal, dispatcher: PATIENT_DISPATCHER }),
        attempt,
      );
    } catch (error) {
      throw this.#broken(error, attempt);
    }
  }

  async #read(response: Response, attempt: Attempt): Promise<Reply> {
    const { ok, status, headers } = response;
    Object.assign(attempt, { status, headers });
    if (response.redirected) {
      attempt.url = this.#hidden(response.url);
      attempt.hadToken &&= new URL(response.url).origin === this.#options.origin;
    }
    if (isStream(response)) {
      return { attempt, text: "", body: undefined, events: this.#events(response, attempt) };
    }
    const content = this.#parse(await response.text(), ok);
    if (!ok) throw new RemoteError(`HTTP ${status}`, attempt, content.body);
    return { attempt, ...content };
  }

  async *#events(response: Response, attempt: Attempt): NonNullable<Reply["events"]> {
    try {
      yield* eventsOf(response, (data) => this.#parse(data, true));
    } catch (error) {
      throw this.#broken(error, attempt);
    }
  }

  #parse(text: string, isAnswer: boolean): Content {
    const { origin, token = "" } = this.#options;
    // Over plain HTTP a token goes only to this machine. There a short one is a user's name, which an answer may use.
    const isName = origin.startsWith("http:") && token.length <= LONGEST_USER_NAME;
    return contentOf(isAnswer && isName ? text : this.#hidden(text));
  }

  #broken(error: unknown, attempt: Attempt): RemoteError {
    if (error instanceof RemoteError) return error;
    const { message, code } = ((error as Error).cause ?? error) as NodeJS.ErrnoException;
    return new RemoteError(this.#hidden(message || code || "no reply"), attempt);
  }

  /** A server may quote the token back. A very short one is no secret, and would match other words. */
  #hidden(text: string): string {
    const { token = "" } = this.#options;
    return token.length < 8 ? text : text.replaceAll(token, "[token]");
  }
}
