import type { JSX } from "preact";
import { PROTOCOL_LABELS } from "../format.js";
import type { AgentView, ProtocolName } from "../view.js";
import { Choice } from "./choice.js";

interface Props {
  agent: AgentView;
  protocol: ProtocolName;
  user: string;
  onProtocol(protocol: ProtocolName): void;
  onUser(user: string): void;
}

export function TalkBar({ agent, protocol, user, onProtocol, onUser }: Props): JSX.Element {
  const options = agent.protocols.map((value) => ({ value, label: PROTOCOL_LABELS[value] }));
  return (
    <div class="bar">
      <Choice label="Protocol" look="segments" options={options} value={protocol} onChange={onProtocol} />
      <span class="spacer" />
      <label class="user">
        User
        <input value={user} maxLength={64} spellcheck={false} onInput={(event) => onUser(event.currentTarget.value)} />
      </label>
    </div>
  );
}
