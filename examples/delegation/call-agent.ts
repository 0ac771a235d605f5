import { AsyncResource } from "node:async_hooks";
import { randomUUID } from "node:crypto";
import { addAbortListener } from "node:events";
import { type Artifact, type Part, SendMessageRequest, TaskState, type TaskStatus } from "@a2a-js/sdk";
import { ClientFactory, DefaultAgentCardResolver, JsonRpcTransportFactory } from "@a2a-js/sdk/client";
import { type AgentContext, foundryFetch } from "foundry-agent-host";

// `foundryFetch` adds this agent's token, and the current request's trace and correlation id.
const clients = new ClientFactory({
  transports: [new JsonRpcTransportFactory({ fetchImpl: foundryFetch })],
  cardResolver: new DefaultAgentCardResolver({ fetchImpl: foundryFetch }),
});

/** Sends text to another agent of the project and gives its answer. When `signal` aborts, its task is canceled. */
export async function callAgent(name: string, text: string, { signal, log }: AgentContext): Promise<string> {
  const endpoint = `${process.env.FOUNDRY_PROJECT_ENDPOINT}/agents/${name}/endpoint`;
  const client = await clients.createFromUrl(`${endpoint}/protocols/a2a/agentCard/v1.0`, "");
  signal.throwIfAborted();

  // The callee may see every end user as this one agent, so each call gets a context of its own.
  const message = { messageId: randomUUID(), role: "ROLE_USER", parts: [{ text }] };
  const answers = new Map<string, string>();
  const keep = ({ artifactId, parts }: Artifact, append = false) =>
    answers.set(artifactId, (append ? (answers.get(artifactId) ?? "") : "") + textOf(parts));
  let status: TaskStatus | undefined;
  let canceling: Disposable | undefined;
  try {
    // The stream is not given the signal: closing it would leave the task running, perhaps before its id is known.
    for await (const { payload } of client.sendMessageStream(SendMessageRequest.fromJSON({ message }))) {
      if (payload?.$case === "message") return textOf(payload.value.parts);
      if (payload?.$case === "task") {
        const request = { id: payload.value.id, tenant: "", metadata: undefined };
        const cancel = () => client.cancelTask(request).catch((err) => log.warn({ err }, `${name} was not canceled.`));
        // Bound, so that the cancel belongs to this request whoever aborts it.
        canceling ??= addAbortListener(signal, AsyncResource.bind(cancel));
        for (const artifact of payload.value.artifacts) keep(artifact);
      }
      if (payload?.$case === "task" || payload?.$case === "statusUpdate") status = payload.value.status;
      if (payload?.$case === "artifactUpdate" && payload.value.artifact)
        keep(payload.value.artifact, payload.value.append);
    }
  } finally {
    canceling?.[Symbol.dispose]();
  }
  signal.throwIfAborted();
  if (status?.state === TaskState.TASK_STATE_COMPLETED) return [...answers.values()].join("");
  throw new Error(`${name} did not complete its task: ${TaskState[status?.state ?? 0]}`);
}

function textOf(parts: Part[]): string {
  return parts.map(({ content }) => (content?.$case === "text" ? content.value : "")).join("");
}
