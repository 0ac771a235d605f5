import { randomBytes } from "node:crypto";
import { isJsonObject } from "../host/json.js";
import type { RetryPolicy } from "./retry.js";
import { ServiceClient, type ServiceRequest } from "./service-client.js";
import { StorageError } from "./storage-error.js";

/** Marks this host's records. Whether Foundry keeps a sandbox awake for a type other than its own is unverified. */
export const SOURCE_TYPE = "foundry-agent-host";
/** The task service asks for this on every call. */
export const FEATURE_HEADER = { "foundry-features": "Routines=V2Preview" };
/** In a session whose id starts with this, the host holds a record for `doctor` to find. */
export const TRIAL_SESSION_PREFIX = "agent-host-doctor-";

const PAYLOAD_VERSION = 1;
const LEASE_SECONDS = 60;
// Shutdown waits for these calls, and a failed one is made again later, so they give up sooner than storage calls.
const POLICY: RetryPolicy = {
  attempts: 3,
  attemptMilliseconds: 3000,
  totalMilliseconds: 4000,
  backOffMilliseconds: 100,
};

/** What a later process needs to find a durable run: ids, never content. */
export interface Resume {
  name: string;
  ids: Record<string, string | undefined>;
}

/** The fields of a record that the host reads. */
export interface TaskRecord {
  id: string;
  etag: string;
  /** Whether this host wrote the lease last. */
  isOurs: boolean;
  resume: Resume | undefined;
}

/** The wire of Foundry's task service, for one process of one session. Its calls carry no call id. */
export class TaskService {
  readonly #client: ServiceClient;
  readonly #session: { agent_name: string; session_id: string };
  readonly #owner: string;
  readonly #instance = `worker-${process.pid}-${randomBytes(4).toString("hex")}-${Math.floor(Date.now() / 1000)}`;

  constructor(projectEndpoint: string, agentName: string, sessionId: string) {
    const baseUrl = `${projectEndpoint.replace(/\/storage$/, "")}/tasks`;
    this.#client = new ServiceClient({ baseUrl, policy: POLICY, headers: () => FEATURE_HEADER });
    this.#session = { agent_name: agentName, session_id: sessionId };
    // Microsoft's format, in case the platform finds the sandbox by it.
    this.#owner = `${agentName}|session:${sessionId}`;
  }

  /** Ids are new each time, so one that is taken was taken by an earlier attempt whose reply was lost. */
  async create(id: string, resume: Resume | undefined): Promise<TaskRecord> {
    const body = JSON.stringify({
      id,
      ...this.#session,
      title: resume ? "Durable run" : "Background work",
      status: "in_progress",
      source: { type: SOURCE_TYPE },
      payload: { version: PAYLOAD_VERSION, resume },
    });
    try {
      return await this.#record({ method: "POST", path: "", query: this.#lease(LEASE_SECONDS), body });
    } catch (error) {
      if (error instanceof StorageError && error.code === "conflict") return this.read(id);
      throw error;
    }
  }

  read(id: string): Promise<TaskRecord> {
    return this.#record({ method: "GET", path: `/${id}` });
  }

  /** Takes or renews the lease, if the record is unchanged. Zero seconds expire it. */
  lease({ id, etag }: TaskRecord, seconds = LEASE_SECONDS): Promise<TaskRecord> {
    const headers = { "if-match": etag };
    return this.#record({ method: "PATCH", path: `/${id}`, query: this.#lease(seconds), headers, body: "{}" });
  }

  /** With an ETag, only if the record is unchanged. */
  async delete({ id, etag }: { id: string; etag?: string }): Promise<void> {
    const headers = etag ? { "if-match": etag } : undefined;
    await this.#client.request({ method: "DELETE", path: `/${id}`, query: { force: "true" }, headers });
  }

  /** This session's unfinished records, of whichever process. */
  async list(): Promise<TaskRecord[]> {
    const filters = { ...this.#session, status: "in_progress", lease_owner: this.#owner, source_type: SOURCE_TYPE };
    const records: TaskRecord[] = [];
    let after: string | undefined;
    do {
      const { body } = await this.#client.request({
        method: "GET",
        path: "",
        query: { ...filters, limit: 100, after },
      });
      if (!isJsonObject(body) || !Array.isArray(body.data)) throw unreadable();
      records.push(...body.data.map((entry) => this.#decode(entry)));
      after = body.has_more && typeof body.last_id === "string" ? body.last_id : undefined;
    } while (after);
    return records;
  }

  #lease(seconds: number): ServiceRequest["query"] {
    return { lease_owner: this.#owner, lease_instance_id: this.#instance, lease_duration_seconds: seconds };
  }

  async #record(request: ServiceRequest): Promise<TaskRecord> {
    const { body, headers } = await this.#client.request(request);
    return this.#decode(body, headers.get("etag"));
  }

  #decode(body: unknown, etagHeader?: string | null): TaskRecord {
    const { id, etag = etagHeader, lease, payload } = Object(body);
    if (typeof id !== "string" || typeof etag !== "string") throw unreadable();
    const resume = payload?.resume;
    const canResume = typeof resume?.name === "string" && isJsonObject(resume.ids);
    return { id, etag, isOurs: lease?.instance_id === this.#instance, resume: canResume ? resume : undefined };
  }
}

function unreadable(): StorageError {
  return new StorageError("unreadable", "The task service's reply is not a record.");
}
