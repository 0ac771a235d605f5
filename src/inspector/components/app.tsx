import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import { valueAt } from "../../host/fields.js";
import { useOverview } from "../emulator.js";
import { useCard } from "../talk/card.js";
import { useTalk } from "../talk/threads.js";
import type { Overview, ProtocolName } from "../view.js";
import { CardPanel } from "./card-panel.js";
import { Composer } from "./composer.js";
import { Empty } from "./empty.js";
import { Header } from "./header.js";
import { Requests } from "./requests.js";
import { Sandboxes } from "./sandboxes.js";
import { TalkBar } from "./talk-bar.js";
import { Tasks } from "./tasks.js";
import { Transcript } from "./transcript.js";

export function App(): JSX.Element {
  const { overview, offline } = useOverview();
  return (
    <>
      {offline && (
        <p class="offline" role="alert">
          The emulator is not answering. Start <code>agent-host dev</code> again, and this page will carry on.
        </p>
      )}
      {overview ? <Workspace overview={overview} /> : <Empty title="Connecting to the emulator…" />}
    </>
  );
}

function Workspace({ overview }: { overview: Overview }): JSX.Element {
  const { agent, tasks, sandboxes } = overview;
  const [chosen, setProtocol] = useState<ProtocolName>("a2a");
  const [user, setUser] = useState("alice");
  const [draft, setDraft] = useState("");
  const [callId, setCallId] = useState<string>();
  const protocol = agent.protocols.includes(chosen) ? chosen : (agent.protocols[0] ?? chosen);
  const card = useCard(agent);
  const streams = valueAt(card.card, ["capabilities", "streaming"]) === true;
  const talk = useTalk({ agent, user, protocol, streams, tasks, onCall: setCallId });

  useEffect(() => {
    document.title = `${agent.name} · Inspector`;
  }, [agent.name]);

  return (
    <>
      <Header agent={agent} />
      <main class="workspace">
        <section class="talk" aria-label="Conversation">
          <TalkBar agent={agent} protocol={protocol} user={user} onProtocol={setProtocol} onUser={setUser} />
          <Transcript turns={talk.turns} protocol={protocol} callId={callId} onCall={setCallId} />
          <Composer
            talk={talk}
            ready={protocol !== "a2a" || !card.loading}
            user={user}
            draft={draft}
            onDraft={setDraft}
          />
        </section>
        <Requests overview={overview} callId={callId} onCall={setCallId} />
        <aside class="rail">
          <CardPanel agent={agent} state={card} onExample={setDraft} />
          <Tasks agent={agent} tasks={tasks} sandboxes={sandboxes} onCall={setCallId} />
          <Sandboxes sandboxes={sandboxes} limit={agent.maxSandboxes} />
        </aside>
      </main>
    </>
  );
}
