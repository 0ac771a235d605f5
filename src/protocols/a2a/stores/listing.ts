import type { ListTasksRequest, ListTasksResponse, Task, TaskState } from "@a2a-js/sdk";
import { RequestMalformedError } from "@a2a-js/sdk/errors";
import { decodePageToken, encodePageToken, type Position } from "./page-token.js";
import { nanosecondsOf } from "./timestamp.js";

export const DEFAULT_PAGE_SIZE = 50;

/** What a listing needs to know of a task. */
export interface TaskSummary extends Position {
  contextId: string;
  state: TaskState | undefined;
}

export function summarize({ id, contextId, status }: Task): TaskSummary {
  return { id, contextId, state: status?.state, nanoseconds: nanosecondsOf(status?.timestamp) };
}

/** The request's filters as a test. The time cutoff is inclusive. */
export function listFilter(request: Partial<ListTasksRequest>): (summary: TaskSummary) => boolean {
  const { contextId, status, statusTimestampAfter } = request;
  const cutoff = nanosecondsOf(statusTimestampAfter);
  if (statusTimestampAfter && cutoff === undefined) {
    throw new RequestMalformedError("statusTimestampAfter must be an ISO 8601 time, such as 2026-01-31T09:00:00Z.");
  }
  return (summary) =>
    (!contextId || summary.contextId === contextId) &&
    (!status || summary.state === status) &&
    (cutoff === undefined || (summary.nanoseconds !== undefined && summary.nanoseconds >= cutoff));
}

/** Filters, orders and pages summaries, so that a store reads only the tasks of `page`. */
export function selectPage<T extends TaskSummary>(
  summaries: T[],
  request: Partial<ListTasksRequest>,
): Omit<ListTasksResponse, "tasks"> & { page: T[] } {
  const matches = summaries.filter(listFilter(request)).sort(newestFirst);
  const pageSize = request.pageSize || DEFAULT_PAGE_SIZE;
  const start = request.pageToken ? startOf(matches, request.pageToken) : 0;
  const page = matches.slice(start, start + pageSize);
  const last = start + pageSize < matches.length ? page.at(-1) : undefined;
  return { page, pageSize, totalSize: matches.length, nextPageToken: last ? encodePageToken(last) : "" };
}

function startOf(ordered: Position[], token: string): number {
  const cursor = decodePageToken(token);
  if ("after" in cursor) return ordered.findLastIndex((entry) => newestFirst(entry, cursor.after) <= 0) + 1;
  const index = ordered.findIndex(({ id }) => id === cursor.startAtId);
  if (index < 0) throw new RequestMalformedError("pageToken is not one that ListTasks returned.");
  return index;
}

function newestFirst(a: Position, b: Position): number {
  if (a.nanoseconds === b.nanoseconds) return byCodePoint(b.id, a.id);
  if (a.nanoseconds === undefined) return 1;
  return b.nanoseconds === undefined || a.nanoseconds > b.nanoseconds ? -1 : 1;
}

/** Python's order. JavaScript's `<` compares UTF-16 units, which differs beyond U+FFFF. */
function byCodePoint(a: string, b: string): number {
  let index = 0;
  while (index < a.length && a[index] === b[index]) index++;
  return (a.codePointAt(index) ?? -1) - (b.codePointAt(index) ?? -1);
}
