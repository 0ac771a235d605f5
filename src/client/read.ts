import { valueAt } from "../host/fields.js";
import { A2AReader, rpcErrorIn } from "./a2a.js";
import { type Failure, failureIn } from "./failure.js";
import { InvocationsReader } from "./invocations.js";
import { ResponsesReader } from "./responses.js";
import { contentOf, eventsOf, isStream } from "./stream.js";

export const READERS: {
  a2a: typeof A2AReader;
  responses: typeof ResponsesReader;
  invocations: typeof InvocationsReader;
} = { a2a: A2AReader, responses: ResponsesReader, invocations: InvocationsReader };

export type Reader = A2AReader | ResponsesReader | InvocationsReader;

/** The server answered with an HTTP or JSON-RPC error. */
export class Refused extends Error {
  /** The HTTP status, or the JSON-RPC error's number. */
  readonly status: number;
  /** Its code starts with a JSON-RPC error's number, and is the HTTP status where the server gave no other. */
  readonly failure: Failure;

  constructor(status: number, failure: Failure) {
    super(failure.message);
    this.status = status;
    const codes = [(status < 0 || !failure.code) && status, failure.code];
    this.failure = { ...failure, code: codes.filter(Boolean).join(" ") };
  }
}

/** Throws `Refused` for an HTTP error. */
export async function requireOk(response: Response): Promise<Response> {
  if (response.ok) return response;
  throw new Refused(response.status, failureIn(await response.text()));
}

/**
 * Gives all of a response to its protocol's reader, and yields each message once that has been read. It throws `Refused`
 * for an HTTP or JSON-RPC error.
 *
 * @param isTurn Whether the request carried a message, rather than asking after an earlier one.
 */
export async function* readInto(reader: Reader, response: Response, isTurn: boolean): AsyncGenerator<unknown> {
  if (isStream(await requireOk(response))) {
    for await (const event of eventsOf(response)) {
      if (reader instanceof A2AReader) readRpc(reader, event.body);
      else reader.readEvent(event);
      yield event.body;
    }
    if (reader instanceof InvocationsReader) reader.endStream();
    return yield undefined;
  }
  const content = contentOf(await response.text());
  if (reader instanceof A2AReader) readRpc(reader, content.body);
  else if (reader instanceof ResponsesReader) reader.read(content.body);
  else if (isTurn) reader.readBody(content, response.status, response.headers);
  else reader.readStatus(content);
  yield content.body;
}

function readRpc(reader: A2AReader, message: unknown): void {
  const error = rpcErrorIn(message);
  if (error) throw new Refused(error.code, failureIn(JSON.stringify(message)));
  const result = valueAt(message, ["result"]);
  // GetTask, CancelTask and all of A2A 0.3 give the task itself.
  reader.read(valueAt(result, ["status"]) ? { task: result } : result);
}
