import type { SendMessageRequest, Task } from "@a2a-js/sdk";
import { RequestContext, type ServerCallContext } from "@a2a-js/sdk/server";
import type { SendRequest } from "../rpc/handler.js";

const EMPTY_REQUEST = { message: {} } as SendMessageRequest;

/**
 * The SDK's context for a request that nothing else holds. Its base class clones the request, which is slow and turns
 * each file's `Buffer` into a `Uint8Array`, so that class gets an empty one.
 */
export class OwnRequestContext extends RequestContext {
  override readonly request: SendMessageRequest;

  constructor(request: SendRequest, context: ServerCallContext, task?: Task, referenceTasks?: Task[]) {
    super(EMPTY_REQUEST, request.message.taskId, request.message.contextId, context, task, referenceTasks);
    this.request = request;
  }
}
