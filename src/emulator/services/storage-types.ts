import type { HttpBindings } from "@hono/node-server";
import type { Hono } from "hono";
import type { ResponsePartitions } from "./emulated-responses.js";
import type { Identity } from "./identity.js";
import type { ServiceControls } from "./intercept.js";

/** The routes under `/storage`. A request that reaches one has been recorded, has a good token and met no fault. */
export type StorageApp = Hono<{
  Bindings: HttpBindings;
  Variables: {
    /** An opaque name for the user behind the request's call id. It throws, for a 403, when there is none. */
    caller: () => string;
    /** The agent whose token the request has. Each has storage of its own. */
    agent: string;
  };
}>;

/** Is given the value of an item that has been written to a state store, and the call id of its request. */
export type WriteListener = (callId: string | undefined, value: unknown) => void;

export interface StorageSettings extends ServiceControls {
  identity: Identity;
  responses: ResponsePartitions;
  requireCallId: boolean;
  cursors: "id" | "key";
  onWrite: WriteListener;
}
