import type { JSX } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import type { AgentView } from "../view.js";
import { Choice } from "./choice.js";
import { CopyButton } from "./copy-button.js";

const THEMES = [
  { value: "system", label: "Auto" },
  { value: "light", label: "Light" },
  { value: "dark", label: "Dark" },
];

interface Props {
  agent: AgentView;
  agents: AgentView[];
  onAgent(name: string): void;
}

export function Header({ agent, agents, onAgent }: Props): JSX.Element {
  const [theme, setTheme] = useState(localStorage.getItem("theme") ?? "system");
  useLayoutEffect(() => {
    document.documentElement.dataset.theme = theme;
    localStorage.setItem("theme", theme);
  }, [theme]);

  return (
    <header class="top">
      <img src="/inspector/icon.svg" alt="" width="24" height="24" />
      <h1>{agent.name}</h1>
      {agents.length > 1 && (
        <select aria-label="Agent" value={agent.name} onChange={(event) => onAgent(event.currentTarget.value)}>
          {agents.map(({ name }) => (
            <option key={name}>{name}</option>
          ))}
        </select>
      )}
      <span class="tag">Local Foundry</span>
      {agent.protocols.includes("a2a") && (
        <span class={`tag ${agent.a2a === "refused" ? "warn" : ""}`}>A2A {agent.a2a}</span>
      )}
      {!agent.identity && <span class="tag warn">Identity withheld</span>}
      <span class="spacer" />
      <CopyButton label="Copy endpoint" text={() => location.origin + agent.endpoint} />
      <Choice label="Theme" look="segments" options={THEMES} value={theme} onChange={setTheme} />
    </header>
  );
}
