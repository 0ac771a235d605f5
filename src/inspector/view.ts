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
  /** What went wrong, also inside a 200. */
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
  attributes: Record<string, string>;
}

export interface LogView {
  time: number;
  /** `output` for a line that is no JSON record. */
  level: string;
  message: string;
  fields: Record<string, unknown>;
}

export interface CallDetail extends CallView {
  method: string;
  url: string;
  request: HttpMessage;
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
  /** Such as `input-required`: the last one that passed the gateway. */
  state: string;
  /** The session that ran its latest turn, and the call that began that turn. */
  sessionId: string | undefined;
  callId: string;
  updatedAt: number;
}

/** Lists have their newest entry first. */
export interface Overview {
  /** Changes whenever anything else does. */
  revision: string;
  /** The first of `agents`. */
  agent: AgentView;
  /** In the manifest's order. */
  agents: AgentView[];
  calls: CallView[];
  tasks: TaskView[];
  sandboxes: SandboxView[];
}

/** A reply's state in the spelling of `TaskView`. */
export function taskState(state: string): string {
  return state.replace("_", "-");
}
