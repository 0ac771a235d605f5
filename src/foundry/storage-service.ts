import type { Config } from "../host/config.js";
import { currentScope } from "../host/context.js";
import type { TokenCredential } from "../host/credential.js";
import { recordStorageCall } from "../telemetry/ambient.js";
import { requireProjectEndpoint } from "./endpoint.js";
import { contextHeaders } from "./headers.js";
import { RETRY_POLICY, type RetryPolicy } from "./retry.js";
import { type Attempt, ServiceClient } from "./service-client.js";

export type { JsonReply as StorageReply } from "../host/http/client.js";
export type { ServiceRequest as StorageRequest } from "./service-client.js";

/** Foundry's storage service, as the current request's caller. */
export class StorageService extends ServiceClient {
  /** Throws a `ConfigError` when there is no usable project endpoint. */
  constructor(config: Config, credential?: TokenCredential, policy: RetryPolicy = RETRY_POLICY) {
    const baseUrl = `${requireProjectEndpoint(config).replace(/\/storage$/, "")}/storage/`;
    super({ baseUrl, credential, policy, headers: contextHeaders, onAttempt: report });
  }
}

/** A missing item or a lost race is an answer, not a failure. The path is left out, because it holds the key. */
function report({ request: { method }, number, startedAt, error, isLast }: Attempt): void {
  recordStorageCall(method, startedAt, error?.code);
  if (!error || ["not_found", "conflict", "precondition_failed"].includes(error.code)) return;
  const fields = { method, status: error.status, code: error.code, attempt: number };
  if (isLast) currentScope().log.error({ ...fields, err: error.cause }, error.message);
  else currentScope().log.debug(fields, `${error.message} Trying again.`);
}
