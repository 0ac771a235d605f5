const KEPT = 1000;

/** A request to the storage service, or to the task service. */
export interface RecordedRequest {
  method: string;
  /** What follows `/storage/` or `/tasks/`, without the query. */
  path: string;
  /** Without the question mark. */
  query: string;
  /** By lower-case name. */
  headers: Readonly<Record<string, string | undefined>>;
  /** Set once the request has been handled. */
  status?: number;
}

/** What a service has been asked. */
export class RequestLog {
  /** How many requests have arrived since the last `clear()`. */
  count = 0;
  /** The latest 1,000 of them, oldest first. */
  readonly recent: RecordedRequest[] = [];

  add(request: RecordedRequest): void {
    this.count++;
    if (this.recent.push(request) > KEPT) this.recent.shift();
  }

  clear(): void {
    this.count = 0;
    this.recent.length = 0;
  }
}
