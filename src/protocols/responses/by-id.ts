// The routes under `/responses/{id}`.
import type { Exchange } from "../../host/http/exchange.js";
import { ifGone } from "../../runs/finder.js";
import type { Run, Turn } from "../../runs/run.js";
import { stream } from "./create.js";
import type { Responder, Service } from "./responder.js";
import type { Found } from "./stored-responses.js";
import type { ResponseShapes } from "./view.js";
import { badRequest, malformedId, notFound } from "./wire/errors.js";
import { isResponseId } from "./wire/ids.js";
import { isRunning, type ResponseObject } from "./wire/objects.js";
import { readPageQuery } from "./wire/paging.js";

/** `GET /responses/{id}`. */
export async function retrieve<T extends ResponseShapes>(service: Service<T>, exchange: Exchange): Promise<Response> {
  const id = readId(service, exchange);
  const { stream: mode, starting_after: cursor = "-1" } = exchange.req.query();
  const isReplay = mode?.toLowerCase() === "true";
  if (isReplay && !/^-?\d+$/.test(cursor)) throw badRequest("starting_after", "starting_after must be an integer.");
  const { responder } = service;
  const found = await find(responder, id);
  if (!isReplay) return exchange.reply(await shown(responder, found));

  const cannot = (lacking: string) =>
    badRequest("stream", `This response cannot be streamed because it was not created with ${lacking}.`);
  if (!found.response.background) throw cannot("background=true");
  const turn = await turnOf(responder, found);
  if (turn && !turn.start.request.data.isStreamed) throw cannot("stream=true");
  if (!turn || (turn.end && JSON.stringify(found.response.output).length > service.replayBytes)) {
    throw cannot("stream=true or the stream TTL has expired");
  }
  return stream(responder, exchange, turn, { after: Number(cursor) });
}

/** `POST /responses/{id}/cancel`. It ends a response that runs without its caller, or whose question is open. */
export async function cancel<T extends ResponseShapes>(service: Service<T>, exchange: Exchange): Promise<Response> {
  const id = readId(service, exchange);
  const { responder } = service;
  let found = await find(responder, id);
  const run = isRunning(found.response) ? found.turn?.run : await askingRun(responder, found, true);
  if (run) await responder.runs.engine.cancel(run);
  if (run && isRunning(found.response)) found = await find(responder, id);
  const response = await shown(responder, found);
  if (isRunning(response)) throw notFound(id);
  const wasCancelable = async () => response.background || run || (await turnOf(responder, found))?.outlivesCaller;
  if (response.status === "cancelled" && (await wasCancelable())) return exchange.reply(response);
  if (!response.background) throw badRequest("response_id", "Cannot cancel a synchronous response.");
  const what = response.status === "incomplete" ? "response in terminal state" : `${response.status} response`;
  throw badRequest("response_id", `Cannot cancel a ${what}.`);
}

/** `DELETE /responses/{id}`. It ends the response's run, and removes the run's content. */
export async function remove<T extends ResponseShapes>(service: Service<T>, exchange: Exchange): Promise<Response> {
  const id = readId(service, exchange);
  const { responder } = service;
  const { engine } = responder.runs;
  const found = await find(responder, id);
  const run =
    found.turn?.run ?? (await runOf(responder, found)) ?? (await responder.releasedPause?.(found, true).catch(ifGone));
  if (run && !responder.deletesRunning && run.worker?.isOpen) {
    throw badRequest("response_id", "Cannot delete an in-flight response.");
  }
  if (run) {
    await engine.cancel(run);
    // The run's other responses must have their output before the log goes.
    for (const { start } of run.turns) if (start.id && start.id !== id) await responder.stored.find(engine, start.id);
    await engine.erase(run);
  }
  // In this order a delete that fails halfway can be repeated.
  await responder.stored.storage.delete(id);
  return exchange.reply({ id, object: "response", deleted: true });
}

/** `GET /responses/{id}/input_items`. */
export async function listInputItems<T extends ResponseShapes>(
  service: Service<T>,
  exchange: Exchange,
): Promise<Response> {
  const id = readId(service, exchange);
  const query = readPageQuery(exchange.req.query());
  await find(service.responder, id);
  return exchange.reply(await service.responder.stored.storage.inputItems(id, query));
}

function readId<T extends ResponseShapes>(service: Service<T>, exchange: Exchange): string {
  const id = exchange.req.param("id") ?? "";
  if (!isResponseId(id)) throw malformedId(`responseId{${id}}`);
  service.requireCaller(exchange.scope);
  exchange.scope.identify({ responseId: id });
  return id;
}

async function find<T extends ResponseShapes>({ stored, runs }: Responder<T>, id: string): Promise<Found<T>> {
  const found = await stored.find(runs.engine, id);
  // Until it ends, a foreground response belongs to the request that is waiting for it, unless it can outlive that.
  const isHidden = found && isRunning(found.response) && !found.response.background && !found.turn?.outlivesCaller;
  if (!found || isHidden) throw notFound(id);
  return found;
}

async function turnOf<T extends ResponseShapes>(
  responder: Responder<T>,
  found: Found<T>,
): Promise<Turn<T> | undefined> {
  return found.turn ?? (await runOf(responder, found))?.turns.find(({ start }) => start.id === found.response.id);
}

async function runOf<T extends ResponseShapes>(
  { runs }: Responder<T>,
  { hostFields }: Found<T>,
): Promise<Run<T> | undefined> {
  return hostFields.log === undefined ? undefined : runs.engine.find(hostFields.log).catch(ifGone);
}

/** The run whose last word is this response's question. That question is open, or was canceled. */
async function askingRun<T extends ResponseShapes>(
  responder: Responder<T>,
  found: Found<T>,
  adopts: boolean,
): Promise<Run<T> | undefined> {
  if (isRunning(found.response)) return undefined;
  const own = found.turn?.run ?? (await responder.releasedPause?.(found, adopts).catch(ifGone));
  const run = own && ((await responder.runs.engine.askerFor(own)) ?? own);
  const { end, index } = (await responder.runs.engine.settled(run))?.lastTurn ?? {};
  const isAsking = end?.type === "question" && (found.turn ? end.id === found.hostFields.question : index === 0);
  return isAsking ? run : undefined;
}

/** Storage cannot change a response that has ended, so the cancel of a question shows only in the log. */
async function shown<T extends ResponseShapes>(responder: Responder<T>, found: Found<T>): Promise<ResponseObject> {
  const { response, hostFields, turn } = found;
  const { engine } = responder.runs;
  // A refused answer names the question that it has left open.
  const question = response.status === "failed" ? undefined : hostFields.question;
  const isCanceled = question
    ? await engine.wasCanceled(question, await engine.settled(turn?.run))
    : (await askingRun(responder, found, false))?.end;
  if (!isCanceled) return response;
  const { status: _status, questionId: _questionId, ...metadata } = response.metadata;
  // Deleting one response of a run takes no output from the others.
  const output = question && (!turn || turn.run.isDeleted) ? response.output : [];
  return { ...response, status: "cancelled", completed_at: null, output, metadata };
}
