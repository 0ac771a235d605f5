import { useEffect, useState } from "preact/hooks";
import type { AgentView } from "../view.js";
import { callGateway, readJson } from "./gateway.js";

export interface CardState {
  /** As it was served, so any field may be missing or of another type. */
  card?: unknown;
  problem?: string;
  loading?: boolean;
  reload(): void;
}

export function useCard(agent: AgentView): CardState {
  const [state, setState] = useState<Omit<CardState, "reload">>({ loading: true });
  function reload(): void {
    if (!agent.protocols.includes("a2a")) return;
    setState(({ card }) => ({ card, loading: true }));
    callGateway({ agent, user: "inspector" }, "a2a/agentCard/v1.0")
      .then(readJson)
      .then(
        (card) => setState({ card }),
        (error: Error) => setState({ problem: error.message }),
      );
  }
  useEffect(reload, [agent.endpoint, agent.a2a, agent.protocols.join()]);
  return { ...state, reload };
}
