import type { A2ARequestHandler, ServerCallContext } from "@a2a-js/sdk/server";
import type { RpcError } from "./envelope.js";
import type { ParamsSchema } from "./schema.js";

/** What differs between the wire versions of A2A. Both end at the same `A2ARequestHandler`. */
export interface Dialect {
  /** The parameters of each method that exists. */
  methods: Map<string, ParamsSchema>;
  extensionsHeader: string;
  /** The methods whose clients read nothing but a stream, so that even an error must be an event. */
  alwaysStreamed: string[];
  /** The SDK's dispatcher. It gives a reply, or the replies of a stream. */
  dispatcher(handler: A2ARequestHandler): {
    handle(request: Record<string, unknown>, context: ServerCallContext): Promise<object>;
  };
  encodeError(error: unknown): RpcError;
}
