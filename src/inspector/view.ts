// What the emulator tells its page. Times are milliseconds since 1970.

export const PROTOCOLS = ["a2a", "responses", "invocations"] as const;
export type ProtocolName = (typeof PROTOCOLS)[number];

export interface AgentView {
  name: string;
  /** The path of the agent's endpoint. */
  endpoint: string;
  protocols: ProtocolName[];
  a2a: "native" | "bridge" | "refused";
  identity: boolean;
  maxSandboxes: number;
  /** Changes with its source and its settings, and so whenever its card may have. */
  revision: string;
}

export interface SandboxView {
  /** The name of its agent. A session id is unique only within one. */
  agent: string;
  sessionId: string;
  /** Absent for the sandbox that serves the card, which is nobody's. */
  user: string | undefined;
  /** What the session was opened for. */
  purpose: string;
  status: "starting" | "running" | "stopping" | "stopped" | "failed";
  /** Why it stopped or failed. */
  reason: string | undefined;
  pid: number | undefined;
  /** When its latest process was started, or 0. */
  startedAt: number;
  /** Requests in progress. */
  requests: number;
  lastUsedAt: number;
}

export interface CallView {
  /** The id of the gateway's span. */
  id: string;
  traceId: string;
  /** The caller's, or else the trace id, as the host chooses it. */
  correlationId: string;
  /** By this the page finds its own call before the reply has begun. */
  clientRequestId: string | undefined;
  /** The name of the agent that was called. Absent for a route of the project, and for an unknown agent. */
  agent: string | undefined;
  /** Such as `SendMessage` or `POST responses`. */
  label: string;
  protocol: ProtocolName | undefined;
  user: string | undefined;
  sessionId: string | undefined;
  startedAt: number;
  /** Absent while it is in progress. */
  durationMs: number | undefined;
  status: number | undefined;
  /** Whether it carries a message for the agent. */
  isTurn: boolean;
  /** The A2A task, the response or the invocation that it is about. */
  turnId: string | undefined;
  /** How its turn has ended or paused, in the spelling of `TaskView`. */
  outcome: string | undefined;
  /** Whether its turn is running in its sandbox, as far as the gateway can tell. That may go on after the reply. */
  isWorking: boolean;
  /** How many spans and logs have come for it. */
  attachments: number;
  /** What went wrong, also inside a 200. It starts with the error's code, if there is one. */
  problem: string | undefined;
  /** What Foundry would not have let pass, or does silently. */
  notes: string[];
}

export interface HttpMessage {
  headers: Record<string, string>;
  body: string;
  /** Whether `body` is all of it, and text. */
  whole: boolean;
}

export interface SpanView {
  id: string;
  parentId: string | undefined;
  name: string;
  source: "gateway" | "agent";
  start: number;
  /** Absent while it is open. */
  end: number | undefined;
  failed: boolean;
  /** Its status message and the exceptions that it recorded. */
  error?: string | undefined;
  /** Set if it is one of an agent's steps. */
  step?: { name: string; isReplayed: boolean; isStopped: boolean } | undefined;
  attributes: Record<string, string>;
  /** It may be another call's. */
  isUncertain?: boolean;
}

export interface LogView {
  time: number;
  /** `output` for a line that is no JSON record. */
  level: string;
  message: string;
  fields: Record<string, unknown>;
  /** It may be another call's. */
  isUncertain?: boolean;
}

export interface CallDetail extends CallView {
  method: string;
  url: string;
  request: HttpMessage;
  /** The names of the request's headers whose bytes were not UTF-8. */
  latin1Headers: string[];
  /** Whether the request's exact body can be downloaded. */
  hasBody: boolean;
  /** The headers that the container got. */
  forwarded: Record<string, string> | undefined;
  reply: HttpMessage;
  spans: SpanView[];
  logs: LogView[];
}

export interface TaskView {
  agent: string;
  id: string;
  contextId: string | undefined;
  user: string;
  /** Such as `input-required`. */
  state: string;
  /** Whether the agent keeps it in Foundry's storage. If not, its state can change unseen. */
  isStored: boolean;
  /** The session that ran its latest turn, and the call that began that turn. */
  sessionId: string | undefined;
  callId: string;
  updatedAt: number;
}

/** Lists have their newest entry first. */
export interface Overview {
  /** Changes whenever anything else does. */
  revision: string;
  /** Changes when the emulator is started again. */
  instance: string;
  /** In the manifest's order. */
  agents: AgentView[];
  calls: CallView[];
  tasks: TaskView[];
  sandboxes: SandboxView[];
  /** How many are no longer kept. */
  dropped: { calls: number; tasks: number };
}

/** A reply's state in the spelling of `TaskView`. */
export function taskState(state: string): string {
  return state.replace("_", "-");
}

/** Whether a task or a turn waits for an answer. */
export function isPaused(state: string | undefined): boolean {
  return state === "input-required" || state === "auth-required";
}

/** Whether a task or a turn has yet to end or pause. */
export function isRunning(state: string | undefined): boolean {
  return state === "sending" || state === "submitted" || state === "working";
}

export function isOpen(state: string | undefined): boolean {
  return isRunning(state) || isPaused(state);
}
