import { Interruption } from "../../host/errors.js";
import type { Exchange } from "../../host/http/exchange.js";
import { failIfLost } from "./lease.js";
import type { Live } from "./live.js";
import type { Service } from "./service.js";
import { splitHostFields } from "./stores/host-fields.js";
import { badRequest, malformedId, notFound } from "./wire/errors.js";
import { isResponseId } from "./wire/ids.js";
import { isRunning, type ResponseObject } from "./wire/objects.js";
import { readPageQuery } from "./wire/paging.js";
import { completeResponse } from "./wire/response.js";

interface Found {
  response: ResponseObject;
  runName: string | undefined;
  live: Live | undefined;
}

/** Storage is asked first, also about a run of this process: only it knows whose response this is. */
async function find({ storage, style, live: inMemory }: Service, id: string): Promise<Found> {
  const stored = await storage.get(id);
  if (!stored) throw notFound(id);
  const noted = splitHostFields(stored);
  const live = inMemory.get(noted.hostFields.run);
  const judged = isRunning(stored) && !live ? await failIfLost(storage, style, noted) : noted;
  if (!judged) throw notFound(id);
  const { response, hostFields } = judged;
  const current = isRunning(response) ? (live?.run?.snapshot ?? live?.unsaved ?? response) : response;
  // Until it ends, a foreground response belongs to the request that is waiting for it.
  if (isRunning(current) && !current.background && live) throw notFound(id);
  return { response: completeResponse(current), runName: hostFields.run, live };
}

function readId(service: Service, exchange: Exchange): string {
  const id = exchange.req.param("id") ?? "";
  if (!isResponseId(id)) throw malformedId(`responseId{${id}}`);
  service.admit(exchange.scope);
  exchange.scope.identify({ responseId: id });
  return id;
}

/** `GET /responses/{id}`. */
export async function retrieve(service: Service, exchange: Exchange): Promise<Response> {
  const id = readId(service, exchange);
  const { stream, starting_after: cursor = "-1" } = exchange.req.query();
  const isReplay = stream?.toLowerCase() === "true";
  if (isReplay && !/^-?\d+$/.test(cursor)) throw badRequest("starting_after", "starting_after must be an integer.");
  const { response, live } = await find(service, id);
  if (isRunning(response) && !response.background) throw notFound(id);
  if (!isReplay) return exchange.reply(response);
  if (live?.events.replayable) return exchange.stream(live.events.follow(exchange.feed(), Number(cursor)));
  const expired = live ? "stream=true" : "stream=true or the stream TTL has expired";
  const lacking = response.background ? expired : "background=true";
  throw badRequest("stream", `This response cannot be streamed because it was not created with ${lacking}.`);
}

/** `POST /responses/{id}/cancel`. */
export async function cancel(service: Service, exchange: Exchange): Promise<Response> {
  const id = readId(service, exchange);
  let { response, live } = await find(service, id);
  if (isRunning(response)) {
    live?.run?.interrupt(new Interruption("canceled", "The caller canceled the response."));
    // A run that is not here may have ended while storage was answering.
    ({ response } = await (live?.run?.ended ?? find(service, id)));
  }
  if (isRunning(response)) throw notFound(id);
  if (!response.background) throw badRequest("response_id", "Cannot cancel a synchronous response.");
  if (response.status === "cancelled") return exchange.reply(completeResponse(response));
  const what = response.status === "incomplete" ? "response in terminal state" : `${response.status} response`;
  throw badRequest("response_id", `Cannot cancel a ${what}.`);
}

/** `DELETE /responses/{id}`. */
export async function remove(service: Service, exchange: Exchange): Promise<Response> {
  const id = readId(service, exchange);
  const { runName, live } = await find(service, id);
  if (live?.run && !live.run.isEnding) throw badRequest("response_id", "Cannot delete an in-flight response.");
  await live?.run?.ended;
  await service.storage.delete(id);
  service.live.delete(runName);
  return exchange.reply({ id, object: "response", deleted: true });
}

/** `GET /responses/{id}/input_items`. */
export async function listInputItems(service: Service, exchange: Exchange): Promise<Response> {
  const id = readId(service, exchange);
  const query = readPageQuery(exchange.req.query());
  await find(service, id);
  return exchange.reply(await service.storage.inputItems(id, query));
}
