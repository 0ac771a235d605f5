// The page's line to the emulator itself. Calls to the agent go through talk/gateway.ts.
import { useEffect, useRef, useState } from "preact/hooks";
import { isRunning, type Overview, type SandboxView, type TaskView } from "./view.js";

const PAUSE_MILLISECONDS = 150;
const RETRY_MILLISECONDS = 1000;

export function sleep(milliseconds: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

/** It gives `undefined` for what the emulator does not have, and when that is gone. */
export async function read<T>(path: string, method = "GET"): Promise<T | undefined> {
  try {
    const response = await fetch(`/inspector/${path}`, { method });
    return response.ok ? await response.json() : undefined;
  } catch {
    return undefined;
  }
}

/** A failure needs no report of its own: the page shows when the emulator is gone. */
export async function act(path: string): Promise<void> {
  await fetch(`/inspector/${path}`, { method: "POST" }).catch(() => {});
}

/** The emulator's state, kept up to date for as long as the page is open. */
export function useOverview(): { overview: Overview | undefined; offline: boolean } {
  const [overview, setOverview] = useState<Overview>();
  const [offline, setOffline] = useState(false);
  useEffect(() => {
    void (async () => {
      for (let latest: Overview | undefined; ; await sleep(latest ? PAUSE_MILLISECONDS : RETRY_MILLISECONDS)) {
        latest = await read<Overview>(`overview?after=${latest?.revision}`);
        setOffline(!latest);
        if (latest) setOverview(latest);
      }
    })();
  }, []);
  return { overview, offline };
}

/** What a path gives, read again whenever `version` changes. It never gives the value of an earlier path. */
export function useRead<T>(path: string | undefined, version: unknown): T | undefined {
  const [latest, setLatest] = useState<{ path: string; value: T }>();
  // One read at a time, so that a value which changes faster than it can be read still shows.
  const reading = useRef<Promise<unknown>>(Promise.resolve());
  useEffect(() => {
    let isWanted = true;
    reading.current = reading.current.then(async () => {
      const value = path && isWanted ? await read<T>(path) : undefined;
      if (path && value) setLatest({ path, value });
    });
    return () => {
      isWanted = false;
    };
  }, [path, version]);
  return latest?.path === path ? latest?.value : undefined;
}

/** The sandbox of a call or a task. */
export function sandboxOf(
  { sandboxes }: Overview,
  agent: string,
  sessionId: string | undefined,
): SandboxView | undefined {
  return sandboxes.find((sandbox) => sandbox.agent === agent && sandbox.sessionId === sessionId);
}

/** Whether the process that last worked on a task is still there. */
export function hasWorker(overview: Overview, { agent, sessionId, updatedAt }: TaskView): boolean {
  const sandbox = sandboxOf(overview, agent, sessionId);
  return sandbox?.pid !== undefined && sandbox.startedAt <= updatedAt;
}

/** Skipping time would lapse the lease of a living worker too. */
export function canSkipTime(overview: Overview): boolean {
  const isWorked = (task: TaskView) => isRunning(task.state) && hasWorker(overview, task);
  return !overview.calls.some(({ isWorking }) => isWorking) && !overview.tasks.some(isWorked);
}
