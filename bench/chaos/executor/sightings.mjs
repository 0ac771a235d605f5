// Reads the record of a run. Like the checker, it shares no code with the package.

export const isRunning = (state) => state === "SUBMITTED" || state === "WORKING";
export const isTerminal = (state) => ["COMPLETED", "FAILED", "CANCELED", "REJECTED"].includes(state);
export const isSend = ({ method }) => method.startsWith("Send");
export const isStream = ({ method }) => method === "SendStreamingMessage" || method === "SubscribeToTask";
export const stateOf = (wire) => wire?.status?.state.replace("TASK_STATE_", "");
export const ownerOf = (contextId) => contextId.split("/")[0];
export const targetOf = ({ params }) => params.id ?? params.message?.taskId;

const textOf = (artifacts = []) => artifacts.flatMap(({ parts }) => parts.map(({ text }) => text)).join("");

/** What a client knew of a task after each event of a call. `messages` are the user's, as of the last snapshot. */
export function sightingsOf(call) {
  let known;
  return call.events.map(({ task, statusUpdate, artifactUpdate }) => {
    if (task) {
      const { id, contextId, status, artifacts, history = [], metadata } = task;
      const messages = history.filter(({ role }) => role === "ROLE_USER");
      const references = metadata?.references ?? [];
      known = { call, id, contextId, references, messages, status, state: stateOf(task), text: textOf(artifacts) };
    } else if (statusUpdate) known = { ...known, status: statusUpdate.status, state: stateOf(statusUpdate) };
    else known = { ...known, text: (artifactUpdate.append ? known.text : "") + textOf([artifactUpdate.artifact]) };
    return { ...known, isChunk: artifactUpdate !== undefined };
  });
}

/** The host that was sent each message, by the message's id. */
export function receiversOf(calls) {
  return new Map(calls.filter(isSend).map(({ params, host }) => [params.message.messageId, host]));
}
