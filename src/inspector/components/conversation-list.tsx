import type { JSX } from "preact";
import { PROTOCOL_LABELS } from "../format.js";
import { type Conversation, isBlank } from "../talk/conversation.js";
import type { Conversations } from "../talk/conversations.js";
import type { AgentView } from "../view.js";
import { focusMessageBox } from "./composer.js";
import { Panel } from "./panel.js";

/** Those of another project, which used this port before, stay stored and are not shown. */
export function ConversationList({
  conversations,
  agents,
}: {
  conversations: Conversations;
  agents: AgentView[];
}): JSX.Element {
  const isServed = (each: Conversation) =>
    agents.some(({ name, protocols }) => name === each.agent && protocols.includes(each.protocol));
  const shown = conversations.all.filter((each) => isServed(each) && !isBlank(each));
  function open(conversation: Conversation): void {
    conversations.open(conversation);
    focusMessageBox();
  }
  function remove(conversation: Conversation): void {
    if (confirm(`Delete "${titleOf(conversation)}"?`)) conversations.remove(conversation);
  }
  return (
    <Panel title="Conversations">
      {conversations.problem && <p class="problem">{conversations.problem}</p>}
      {shown.length === 0 && <p class="hint">They are kept in this browser.</p>}
      <ul class="items conversations">
        {shown.map((each) => (
          <li key={each.id} class="row" aria-current={each === conversations.current}>
            <button type="button" class="spacer" onClick={() => open(each)}>
              <span class="label">{titleOf(each)}</span>
              <small class="label">
                {[agents.length > 1 && each.agent, each.user, PROTOCOL_LABELS[each.protocol], each.draft && "draft"]
                  .filter(Boolean)
                  .join(" · ")}
              </small>
            </button>
            <button type="button" class="link" aria-label="Delete" title="Delete" onClick={() => remove(each)}>
              ✕
            </button>
          </li>
        ))}
      </ul>
    </Panel>
  );
}

function titleOf({ turns: [first], draft, files }: Conversation): string {
  return ((first?.sent ?? draft).trim() || ((first?.files ?? files)[0]?.name ?? "")).slice(0, 80);
}
