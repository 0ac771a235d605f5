export { type EmulatedAgent, type Emulator, startEmulator } from "./emulator.js";
export type { EmulatorEvent } from "./journal/events.js";
export type { A2AMode, Access, EmulatorOptions, VersionStatus } from "./options.js";
export type { Clock } from "./services/clock.js";
export type { Fault, Faults } from "./services/faults.js";
export {
  type ScriptedModel,
  type ScriptedReply,
  type ScriptedToolCall,
  scriptedModel,
} from "./services/models/scripted-model.js";
export type { ModelServer, Models } from "./services/models/upstream.js";
export type { RecordedRequest, RequestLog } from "./services/request-log.js";
export { type FoundryServices, type FoundryServicesOptions, startFoundryServices } from "./services/server.js";
export type { TaskRecord } from "./services/tasks/record.js";
export type { EmulatedTasks } from "./services/tasks/task-table.js";
