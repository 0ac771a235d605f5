export type { Clock } from "./services/clock.js";
export type { Fault, Faults } from "./services/faults.js";
export type { RecordedRequest, RequestLog } from "./services/request-log.js";
export { type FoundryServices, type FoundryServicesOptions, startFoundryServices } from "./services/server.js";
