import {
  A2A_ERROR_CODE,
  A2AError,
  ContentTypeNotSupportedError,
  InvalidAgentResponseError,
  toJsonRpcError,
} from "@a2a-js/sdk/errors";
import type { A2ARequestHandler } from "@a2a-js/sdk/server";
import type { Exchange } from "../../../host/http/exchange.js";
import { mediaType } from "../../../host/http/headers.js";
import { sseFrame } from "../../../host/http/sse.js";
import type { Failure } from "../../../host/protocol.js";
import { callOf } from "./call.js";
import { bindCaller, bindTenant, builderOptions, type ContextBuilder } from "./call-context.js";
import type { Dialect } from "./dialect.js";
import { errorReply, type RpcReply, type RpcRequest, readEnvelope } from "./envelope.js";
import { publicError, temporaryRefusal } from "./errors.js";
import { parseRequest } from "./exact-data.js";
import { checkParams } from "./schema.js";
import { type CallTrace, type TraceSettings, traceCall } from "./tracing.js";
import { v1 } from "./v1.js";
import { namedVersions, selectVersion, type Version, versionOfMethod } from "./version.js";

const READS = ["GetTask", "ListTasks", "tasks/get"];

export interface RpcSettings extends TraceSettings {
  handler: A2ARequestHandler;
  contextBuilder: ContextBuilder;
  tenants: string[];
  /** Whether messages go to a `defineAgent` agent, and not to an executor or a handler. */
  servesAgent: boolean;
  /** Set when 0.3 is served too. */
  legacy: Dialect | undefined;
}

/** One reply, or the first of a stream and the rest. */
interface Outcome {
  reply: RpcReply;
  rest?: AsyncIterable<RpcReply>;
  /** The HTTP status, where it is not 200. */
  status?: number | undefined;
}

/**
 * Serves one JSON-RPC request: envelope, version, parameters, caller, dispatch.
 *
 * @param versionByMethod For a route on which the gateway strips the version header.
 */
export async function serveRpc(settings: RpcSettings, exchange: Exchange, versionByMethod = false): Promise<Response> {
  const type = mediaType(exchange.headers["content-type"]);
  if (type && type !== "application/json" && !versionByMethod) {
    const error = new ContentTypeNotSupportedError("Send the header Content-Type: application/json.");
    return exchange.reply(errorReply(null, toJsonRpcError(error)));
  }
  const request = readEnvelope(parseRequest(await exchange.text(), exchange.limits, settings.servesAgent));
  if (!("method" in request)) return exchange.reply(request);

  exchange.isRead = READS.includes(request.method);
  const trace = traceCall(settings, exchange, request);
  let dialect = v1;
  let outcome: Outcome;
  try {
    const named = versionByMethod ? [versionOfMethod(request.method)] : namedVersions(exchange);
    const version = selectVersion(named, request.method, settings.legacy !== undefined);
    if (version === "0.3") dialect = settings.legacy as Dialect;
    trace?.sawVersion(version);
    outcome = await exchange.scope.run(() => dispatch(settings, exchange, request, version, dialect));
  } catch (error) {
    const shown = publicError(error, exchange.scope);
    const refusal = temporaryRefusal(shown);
    if (refusal) exchange.blame({ error: refusal });
    outcome = { reply: errorReply(request.id, dialect.encodeError(shown)), status: refusal?.status };
  }
  trace?.sawReply(outcome.reply);
  if (request.id === undefined) return new Response(null, { status: outcome.status ?? 204 });
  const isStream = outcome.rest || (!outcome.status && dialect.alwaysStreamed.includes(request.method));
  if (isStream) return exchange.stream(frames(outcome, dialect, exchange, trace));
  return exchange.reply(outcome.reply, outcome.status);
}

async function dispatch(
  { handler, contextBuilder, tenants }: RpcSettings,
  exchange: Exchange,
  { id = null, method, params: rawParams }: RpcRequest,
  version: Version,
  dialect: Dialect,
): Promise<Outcome> {
  const schema = dialect.methods.get(method);
  if (!schema) {
    const message = `A2A ${version} has no such method. It has ${[...dialect.methods.keys()].join(", ")}.`;
    return { reply: errorReply(id, { code: A2A_ERROR_CODE.METHOD_NOT_FOUND, message }) };
  }
  const params = checkParams(schema, rawParams);
  const extensions = exchange.headers[dialect.extensionsHeader] ?? exchange.headers[v1.extensionsHeader];
  const options = builderOptions(exchange, version, extensions);
  const built = contextBuilder(options);
  const context = built instanceof Promise ? await built : built;
  bindCaller(context, options.user, exchange);
  bindTenant(context, params, tenants);

  const result = await dialect.dispatcher(handler).handle({ jsonrpc: "2.0", id, method, params }, context);
  const outcome: Outcome =
    Symbol.asyncIterator in result ? await opened(result as AsyncGenerator<RpcReply>) : { reply: result as RpcReply };
  const activated = context.activatedExtensions;
  if (activated?.length) exchange.responseHeaders[dialect.extensionsHeader] = activated.join(", ");
  const { error } = outcome.reply;
  // If the handler did not throw, the SDK's own codecs did, and the text of that exception is not for the caller.
  if (error?.code === A2A_ERROR_CODE.INTERNAL_ERROR) throw callOf(context).thrown ?? new Error(error.message);
  return outcome;
}

/** Even "task not found" is thrown by a stream's first step, so that comes before any header is sent. */
async function opened(stream: AsyncGenerator<RpcReply>): Promise<Outcome> {
  const first = await stream.next();
  if (first.done) throw new InvalidAgentResponseError("The agent's stream ended before its first event.");
  return { reply: first.value, rest: stream };
}

async function* frames(
  { reply, rest }: Outcome,
  dialect: Dialect,
  { scope }: Exchange,
  trace?: CallTrace,
): AsyncGenerator<string> {
  try {
    yield frame(reply);
    for await (const next of rest ?? []) {
      trace?.sawReply(next);
      yield frame(next);
    }
  } catch (error) {
    const failure = errorReply(reply.id, dialect.encodeError(publicError(error, scope)));
    trace?.sawReply(failure);
    yield frame(failure);
  }
}

function frame(reply: RpcReply): string {
  return sseFrame(reply, reply.error && "error");
}

const FAULTS_OF_THE_BODY: Record<string, number> = {
  invalid_body: A2A_ERROR_CODE.PARSE_ERROR,
  invalid_json: A2A_ERROR_CODE.PARSE_ERROR,
  json_too_deep: A2A_ERROR_CODE.INVALID_PARAMS,
  json_inexact: A2A_ERROR_CODE.INVALID_PARAMS,
  too_many_values: A2A_ERROR_CODE.INVALID_PARAMS,
};

/** The host's refusals, which come before the request's id is known. */
export function refuseRpc({ status, code, message }: Failure, exchange: Exchange): Response {
  if (code === "internal_error") return exchange.reply({ detail: message }, status);
  const rpcCode = FAULTS_OF_THE_BODY[code];
  if (rpcCode === undefined) {
    const fallback = status === 400 || status === 413 ? A2A_ERROR_CODE.INVALID_REQUEST : A2A_ERROR_CODE.INTERNAL_ERROR;
    const data = [new A2AError({ message, metadata: { code } }).toErrorInfo()];
    return exchange.reply(errorReply(null, { code: fallback, message, ...(status !== 413 && { data }) }), status);
  }
  // JSON-RPC's own errors travel with status 200, which has no error source.
  delete exchange.responseHeaders["x-platform-error-source"];
  return exchange.reply(errorReply(null, { code: rpcCode, message }));
}
