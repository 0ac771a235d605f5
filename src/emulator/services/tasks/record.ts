export type TaskStatus = "pending" | "in_progress" | "suspended" | "completed";

/** Times are in seconds since 1970, on the services' clock. */
export interface TaskLease {
  owner: string;
  instance_id: string;
  /** How often the lease has changed hands. */
  generation: number;
  expires_at: number;
  heartbeat_at: number;
  expiry_count: number;
}

/** A record of Foundry's task service. It is no A2A task. Times are in seconds since 1970, on the services' clock. */
export interface TaskRecord {
  object: "task";
  id: string;
  agent_name: string;
  session_id: string;
  status: TaskStatus;
  title: string;
  description?: string;
  lease: TaskLease | null;
  payload: unknown;
  tags: Record<string, unknown>;
  source?: { type: string };
  error?: object;
  suspension_reason?: string;
  attachments?: Record<string, unknown>;
  etag: string;
  created_at: number;
  updated_at: number;
  started_at: number | null;
  completed_at: number | null;
}

/** The lease parameters of a request. */
export interface LeaseRequest {
  owner: string;
  instance: string;
  seconds: number;
}

const STATUSES = {
  invalid_request: 400,
  hosted_agent_required: 403,
  task_not_found: 404,
  task_already_exists: 409,
  lease_held_by_another: 409,
  task_immutable: 409,
  invalid_state_transition: 409,
  binding_mismatch: 409,
  etag_mismatch: 412,
} as const;

/** A route of the task service refuses a request by throwing this. */
export class TaskRefusal extends Error {
  override name = "TaskRefusal";
  readonly code: keyof typeof STATUSES;
  readonly status: number;

  constructor(code: TaskRefusal["code"], message: string) {
    super(message);
    this.code = code;
    this.status = STATUSES[code];
  }
}

/** Refuses the request, with 400, unless it keeps the rule. */
export function demand(isKept: unknown, rule: string): asserts isKept {
  if (!isKept) throw new TaskRefusal("invalid_request", rule);
}
