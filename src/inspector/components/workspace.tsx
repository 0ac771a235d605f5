import type { JSX } from "preact";
import { useContext, useEffect, useLayoutEffect, useMemo, useState } from "preact/hooks";
import { askingTurn, runningTurn, type Turn } from "../talk/conversation.js";
import type { Conversations } from "../talk/conversations.js";
import { Talk } from "../talk/talk.js";
import type { AgentView, Overview } from "../view.js";
import { CardPanel } from "./card-panel.js";
import { Composer, focusMessageBox } from "./composer.js";
import { ConversationList } from "./conversation-list.js";
import { Header } from "./header.js";
import { Requests } from "./requests.js";
import { Sandboxes } from "./sandboxes.js";
import { InputSchema } from "./schema.js";
import { IsStale } from "./state.js";
import { TalkBar } from "./talk-bar.js";
import { Tasks } from "./tasks.js";
import { Transcript } from "./transcript.js";

interface Props {
  overview: Overview;
  conversations: Conversations;
  redraw(): void;
}

/** The call that is shown: a row that the user has picked, which stays, or the call of a task or of the latest turn. */
type Selection = { instance: string; isPicked?: boolean } & ({ callId: string | undefined } | { turn: Turn });

export function Workspace({ overview, conversations, redraw }: Props): JSX.Element {
  const { instance, agents, sandboxes } = overview;
  const { current } = conversations;
  const isStale = useContext(IsStale);
  const talk = useMemo(() => new Talk(conversations, overview, redraw), []);
  const agent = agents.find(({ name }) => name === current.agent) ?? (agents[0] as AgentView);
  const protocol = agent.protocols.includes(current.protocol)
    ? current.protocol
    : (agent.protocols[0] ?? current.protocol);
  const card = talk.cardOf(agent.name);
  const [selection, setSelection] = useState<Selection>();
  const selected = selection?.instance === instance ? selection : undefined;
  const callId = selected && ("turn" in selected ? selected.turn.callId : selected.callId);
  const showCall = (id: string | undefined, isPicked = false) => setSelection({ instance, callId: id, isPicked });

  useLayoutEffect(() => {
    if (agent.name !== current.agent || protocol !== current.protocol)
      conversations.switchTo({ agent: agent.name, protocol });
  });
  useEffect(() => {
    const running = sandboxes.filter((sandbox) => sandbox.agent === agent.name && sandbox.status === "running");
    card.follow(agent, Math.max(0, ...running.map(({ startedAt }) => startedAt)));
    talk.observe(overview);
    document.title = `${agent.name} · Inspector`;
  }, [overview, agent.name]);

  function send(text: string, files: File[] = []): void {
    const turn = talk.send(current, text, files);
    if (!selected?.isPicked) setSelection({ instance, turn });
    focusMessageBox();
  }
  function fill(draft: string, files = current.files): void {
    conversations.edit({ draft, files });
    focusMessageBox();
  }

  return (
    <>
      <Header agent={agent} agents={agents} onAgent={(name) => conversations.switchTo({ agent: name })} />
      <main class={`workspace ${isStale ? "stale" : ""}`}>
        <section class="talk" aria-label="Conversation">
          <TalkBar
            agent={agent}
            protocol={protocol}
            user={current.user}
            onProtocol={(chosen) => conversations.switchTo({ protocol: chosen })}
            onUser={(user) => conversations.switchTo({ user })}
          />
          <Transcript
            key={current.id}
            overview={overview}
            conversation={current}
            callId={callId}
            onCall={showCall}
            onAnswer={send}
            onFill={fill}
            onFollow={(turn) => talk.follow(current, turn)}
            onChange={(turn) => conversations.saveTurn(current, turn)}
          />
          <Composer
            conversations={conversations}
            isRunning={runningTurn(current, instance) !== undefined}
            isAsked={askingTurn(current, instance) !== undefined}
            onSend={send}
            onCancel={() => void talk.cancel(current)}
          />
        </section>
        <Requests key={instance} overview={overview} callId={callId} onCall={(id) => showCall(id, id !== undefined)} />
        <aside class="rail">
          <CardPanel agent={agent} card={card} onExample={fill} />
          <InputSchema openApi={card.openApi} onExample={fill} />
          <ConversationList conversations={conversations} agents={agents} />
          <Tasks overview={overview} onCall={showCall} />
          <Sandboxes overview={overview} agent={agent} />
        </aside>
      </main>
    </>
  );
}
