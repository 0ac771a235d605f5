// The page's line to the emulator itself. Calls to the agent go through talk/gateway.ts.
import { useEffect, useState } from "preact/hooks";
import type { CallDetail, Overview } from "./view.js";

const PAUSE_MILLISECONDS = 150;
const RETRY_MILLISECONDS = 1000;

export function sleep(milliseconds: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

async function read<T>(path: string): Promise<T | undefined> {
  try {
    const response = await fetch(`/inspector/${path}`);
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

/** One call in full, read again at each revision. */
export function useCall(id: string | undefined, revision: string): CallDetail | undefined {
  const [call, setCall] = useState<CallDetail>();
  useEffect(() => {
    let isWanted = true;
    if (id) void read<CallDetail>(`calls/${id}`).then((found) => isWanted && found && setCall(found));
    return () => {
      isWanted = false;
    };
  }, [id, revision]);
  return id ? call : undefined;
}
