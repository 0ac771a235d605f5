import type { Scope } from "../../host/context.js";
import type { HostServices } from "../../host/protocol.js";
import type { Respond } from "./handler.js";
import type { LiveResponses } from "./live.js";
import type { ResponseStorage } from "./stores/storage.js";
import type { ResponseStyle } from "./style.js";

/** What the routes of one mounted protocol share. */
export interface Service {
  host: HostServices;
  respond: Respond;
  style: ResponseStyle;
  storage: ResponseStorage;
  leaseSeconds: number;
  live: LiveResponses;
  /** Throws unless the storage can tell this caller from the others. */
  admit(scope: Scope): void;
}
