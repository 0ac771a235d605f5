import type { JSX } from "preact";
import { useEffect, useMemo, useReducer, useState } from "preact/hooks";
import { useOverview } from "../emulator.js";
import { Conversations } from "../talk/conversations.js";
import type { Overview } from "../view.js";
import { Empty } from "./empty.js";
import { IsStale } from "./state.js";
import { Workspace } from "./workspace.js";

export function App(): JSX.Element {
  const { overview, offline } = useOverview();
  const [, redraw] = useReducer<number, void>((count) => count + 1, 0);
  const conversations = useMemo(() => new Conversations(redraw), []);
  const [isLoaded, setLoaded] = useState(false);
  useEffect(() => void conversations.load().then(() => setLoaded(true)), []);
  return (
    <IsStale.Provider value={offline}>
      {offline && (
        <p class="banner offline" role="alert">
          The emulator is not answering, so all of this is old. Start <code>agent-host dev</code> again, and this page
          will carry on.
        </p>
      )}
      {overview && !offline && <RestartNotice overview={overview} />}
      {overview && isLoaded ? (
        <Workspace overview={overview} conversations={conversations} redraw={redraw} />
      ) : (
        <Empty title="Connecting to the emulator…" />
      )}
    </IsStale.Provider>
  );
}

function RestartNotice({ overview: { instance } }: { overview: Overview }): JSX.Element | null {
  // A tab remembers its emulator over a reload.
  const [known, setKnown] = useState(sessionStorage.getItem("instance") ?? instance);
  useEffect(() => sessionStorage.setItem("instance", instance), [instance]);
  if (known === instance) return null;
  return (
    <p class="banner" role="status">
      The emulator was restarted. Its requests, tasks and sandboxes are new, and earlier turns are marked as old.
      <button type="button" class="link" onClick={() => setKnown(instance)}>
        Dismiss
      </button>
    </p>
  );
}
