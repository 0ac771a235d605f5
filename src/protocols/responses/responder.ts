import type { Scope } from "../../host/context.js";
import type { Exchange } from "../../host/http/exchange.js";
import type { HostServices } from "../../host/protocol.js";
import type { Run } from "../../runs/run.js";
import type { Runs, Submission, Submitted } from "../../runs/runs.js";
import type { Found, StoredResponses } from "./stored-responses.js";
import type { ResponseData, ResponseLocal, ResponseShapes } from "./view.js";
import type { CreateRequest } from "./wire/request.js";

/** A valid request, with all that it refers to. */
export interface Prepared<T extends ResponseShapes> extends Pick<Submission<T>, "terms"> {
  exchange: Exchange;
  request: CreateRequest;
  data: ResponseData;
  local: ResponseLocal;
  /** The response that `previous_response_id` names. */
  previous: Found<T> | undefined;
  /** The retry key. */
  key: string | undefined;
}

/** What answers requests: an agent, or a `respond` handler. */
export interface Responder<T extends ResponseShapes> {
  readonly runs: Runs<T>;
  readonly stored: StoredResponses<T>;
  /** Whether a background response can be deleted while this process runs it. */
  readonly deletesRunning: boolean;
  submit(prepared: Prepared<T>): Promise<Submitted<T>>;
  /** The run and question of a response that release 0.1 paused. Unless it `adopts`, it gives only a run that exists. */
  releasedPause?(found: Found<T>, adopts: boolean): Promise<Run<T> | undefined>;
}

/** What the routes of one mounted protocol share. */
export interface Service<T extends ResponseShapes> {
  host: HostServices;
  responder: Responder<T>;
  replayBytes: number;
  /** False with a `store` of the user's. */
  ownsStore: boolean;
  /** Throws unless storage can tell this caller from the others. */
  requireCaller(scope: Scope): void;
}
