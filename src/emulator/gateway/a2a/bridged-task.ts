import type { Version } from "./json-rpc.js";

/** A task that the bridge made of one response. */
export interface BridgedTask {
  id: string;
  contextId: string;
  user: string;
  /** As 0.3 spells it. */
  state: string;
  text: string | undefined;
  failure: string | undefined;
  /** Aborting it ends the request to the container. */
  work: AbortController;
}

export function wireTask({ id, contextId, state, text, failure }: BridgedTask, version: Version): object {
  const isCurrent = version === "1.0";
  const kind = (name: string) => (isCurrent ? undefined : name);
  const parts = (content: string) => [{ kind: kind("text"), text: content }];
  const role = isCurrent ? "ROLE_AGENT" : "agent";
  return {
    kind: kind("task"),
    id,
    contextId,
    status: {
      state: isCurrent ? `TASK_STATE_${state.toUpperCase()}` : state,
      message: failure && { kind: kind("message"), messageId: `${id}-status`, role, parts: parts(failure) },
    },
    artifacts: text && [{ artifactId: `${id}-output`, parts: parts(text) }],
  };
}
