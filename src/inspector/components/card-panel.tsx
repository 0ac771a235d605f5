import type { JSX } from "preact";
import { listAt, textAt } from "../../host/fields.js";
import { show } from "../format.js";
import type { Card } from "../talk/card.js";
import type { AgentView } from "../view.js";
import { Panel } from "./panel.js";

interface Props {
  agent: AgentView;
  card: Card;
  onExample(text: string): void;
}

export function CardPanel({ agent, card: source, onExample }: Props): JSX.Element {
  const { card, problem, readAt } = source;
  const isLoading = readAt === undefined;
  if (!agent.protocols.includes("a2a")) {
    return (
      <Panel title="Card">
        <p class="hint">There is none, because the endpoint does not have a2a among its protocols.</p>
      </Panel>
    );
  }
  const button = (
    <button type="button" class="link" aria-label="Reload the card" onClick={() => source.reload(agent)}>
      Reload
    </button>
  );
  return (
    <Panel title="Card" extra={button}>
      {problem && !isLoading && <p class="problem">{problem}</p>}
      {isLoading && <p class="hint">Reading the card…</p>}
      {card !== undefined && <CardView card={card} onExample={onExample} />}
    </Panel>
  );
}

function CardView({ card, onExample }: { card: unknown } & Pick<Props, "onExample">): JSX.Element {
  return (
    <div class="card">
      <h3>
        {textAt(card, "name")} <small>{textAt(card, "version")}</small>
      </h3>
      <p>{textAt(card, "description")}</p>
      {listAt(card, "skills").map((skill) => (
        <div class="skill" key={textAt(skill, "id")}>
          <h4>{textAt(skill, "name")}</h4>
          <p>{textAt(skill, "description")}</p>
          {listAt(skill, "examples")
            .map(show)
            .map((example) => (
              <button
                type="button"
                class="example"
                key={example}
                title="Use as the message"
                onClick={() => onExample(example)}
              >
                {example}
              </button>
            ))}
        </div>
      ))}
      <details>
        <summary>As JSON</summary>
        <pre>{show(card)}</pre>
      </details>
    </div>
  );
}
