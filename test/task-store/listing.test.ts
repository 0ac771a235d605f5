import { TaskState } from "@a2a-js/sdk";
import { expect, test } from "vitest";
import { deferred } from "../support/deferred.ts";
import { isItemRead, startStore, taskWith } from "./setup.ts";

const at = (seconds, nanos) =>
  `1970-01-01T00:00:${String(seconds).padStart(2, "0")}.${String(nanos).padStart(9, "0")}Z`;
const idsOf = ({ tasks }) => tasks.map(({ id }) => id);

/** Stores `task-0` and so on, each newer than the one before. */
function saveTasks(store, count, more) {
  const numbered = (n) => taskWith(`task-${n}`, { timestamp: at(0, n + 1), ...more });
  return Promise.all(Array.from({ length: count }, (_, n) => store.save(numbered(n))));
}

async function pagesOf(store, request, afterPage) {
  const pages = [];
  for (let pageToken = ""; pages.length === 0 || pageToken; ) {
    const page = await store.list({ ...request, pageToken });
    pages.push([idsOf(page), page.totalSize]);
    pageToken = page.nextPageToken;
    await afterPage?.(page, pages.length);
  }
  return pages;
}

test("the cutoff is inclusive to the nanosecond, and ties go by descending id", async () => {
  const { ann } = await startStore();
  for (const id of ["a", "c", "b"]) await ann.save(taskWith(id, { timestamp: at(10, 1) }));
  await ann.save(taskWith("before", { timestamp: at(10, 0) }));
  await ann.save(taskWith("timeless"));
  expect(await pagesOf(ann, { pageSize: 2, statusTimestampAfter: at(10, 1) })).toEqual([
    [["c", "b"], 3],
    [["a"], 3],
  ]);
  expect(idsOf(await ann.list({}))).toEqual(["c", "b", "a", "before", "timeless"]);
});

test("a token outlives the tasks of its page", async () => {
  const { ann } = await startStore();
  await saveTasks(ann, 5);
  const deleteFirst = (page, number) => number === 1 && Promise.all(idsOf(page).map(ann.delete));
  expect(await pagesOf(ann, { pageSize: 2 }, deleteFirst)).toEqual([
    [["task-4", "task-3"], 5],
    [["task-2", "task-1"], 3],
    [["task-0"], 3],
  ]);
});

test("the token of an older Python release is read, and any other is refused", async () => {
  const { ann } = await startStore();
  await saveTasks(ann, 3);
  expect(idsOf(await ann.list({ pageToken: btoa("task-1") }))).toEqual(["task-1", "task-0"]);
  await expect(ann.list({ pageToken: "nonsense" })).rejects.toThrow("pageToken");
});

test("context and state filter, and artifacts come only on request", async () => {
  const { ann } = await startStore();
  await ann.save(taskWith("a", { artifacts: [{ artifactId: "out" }] }));
  await ann.save(taskWith("b", { state: "WORKING" }));
  await ann.save(taskWith("c", { contextId: "other" }));
  const request = { contextId: "c", status: TaskState.TASK_STATE_COMPLETED };
  expect(await ann.list(request)).toEqual({ tasks: [taskWith("a")], totalSize: 1, pageSize: 50, nextPageToken: "" });
  expect((await ann.list({ ...request, includeArtifacts: true })).tasks[0].artifacts).toHaveLength(1);
});

test("a page checks the store once, scans all keys, and reads only its own tasks, at the same time", async () => {
  const { ann, faults, requests } = await startStore();
  await saveTasks(ann, 130);
  const allAreAsked = deferred();
  let asked = 0;
  function holdUntilAll() {
    if (++asked === 10) allAreAsked.resolve();
    return allAreAsked.promise;
  }
  faults.inject({ when: isItemRead, times: 10, before: holdUntilAll });
  requests.clear();
  const page = await ann.list({ pageSize: 10 });
  expect([page.totalSize, idsOf(page).at(0), idsOf(page).at(-1)]).toEqual([130, "task-129", "task-120"]);
  expect(requests.count).toBe(1 + 2 + 10);
});

test("a damaged task is left out and logged, and a damaged summary is passed over", async () => {
  const { ann, items, logs } = await startStore();
  await saveTasks(ann, 4);
  const stored = await items.all("ann");
  const [first, second, third] = [0, 1, 2].map((n) => stored.find(({ key }) => key.endsWith(btoa(`task-${n}`))));
  await items.put("ann", first.key, { task: "damaged" }, first.tags);
  await items.put("ann", second.key, { task: 5 }, { ...second.tags, a2a_list: "damaged" });
  await items.put("ann", third.key, (await items.get("ann", third.key)).value, first.tags);
  expect(idsOf(await ann.list({}))).toEqual(["task-3", "task-2"]);
  const reported = logs.filter(({ msg }) => msg.includes("damaged")).map(({ key }) => key);
  expect(reported.sort()).toEqual([first.key, second.key].sort());
});

test("a task that has gone or changed since the scan is left out", async () => {
  const { ann, faults } = await startStore();
  await saveTasks(ann, 3, { state: "WORKING" });
  const change = () => Promise.all([ann.delete("task-0"), ann.save(taskWith("task-1"))]);
  faults.inject({ when: ({ path }) => path.endsWith(":keys"), after: change });
  expect(idsOf(await ann.list({ status: TaskState.TASK_STATE_WORKING }))).toEqual(["task-2"]);
});

test("a task that the service will not give fails the listing", async () => {
  const { ann, faults } = await startStore();
  await saveTasks(ann, 3);
  faults.inject({ when: isItemRead, status: 403 });
  await expect(ann.list({})).rejects.toMatchObject({ code: "denied" });
});
