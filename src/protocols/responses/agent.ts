import { Readable } from "node:stream";
import { AgentError, type ErrorEnvelope, envelopeOf } from "../../agent/errors.js";
import type { PauseSlot } from "../../agent/pause.js";
import { type PausePlaces, StoredPauses } from "../../agent/stored-pauses.js";
import { type ServedAgent, type TurnEnd, takeTurn } from "../../agent/turn.js";
import { historyOf, sentIn, splitInput } from "./agent-input.js";
import type { Output, Respond, ResponseContext, ResponseRequest } from "./handler.js";
import type { Explanation, ResponseStyle } from "./style.js";

/** What a paused response keeps as its state. Callers can put anything into metadata, but not there. */
const PAUSED = "paused";
const INPUT_REQUIRED = "input_required";

/** An agent's callers get its ids from the start, and read every failed turn as the envelope, whoever failed it. */
export const AGENT_STYLE: ResponseStyle = {
  metadata(given, ids) {
    const { status, ...unmarked } = given;
    // A caller may pass on the metadata of the response that it answers.
    const kept = status === INPUT_REQUIRED ? unmarked : given;
    return { ...kept, correlationId: ids.correlationId ?? "", conversationId: conversationOf(ids) };
  },
  explain: (cause, { metadata }) =>
    explanationOf(envelopeOf(new AgentError("INTERNAL_ERROR", cause), metadata.correlationId ?? "")),
};

function conversationOf(ids: Pick<ResponseContext, "conversationId" | "firstResponseId">): string {
  return ids.conversationId ?? ids.firstResponseId;
}

function explanationOf(envelope: ErrorEnvelope): Required<Explanation> {
  return { error: { code: envelope.errorCode, message: envelope.detail }, finalMessage: JSON.stringify(envelope) };
}

/** Answers each response with one turn of an agent. A pause is kept under the id of the response that asked. */
export function agentResponder(served: ServedAgent): Respond {
  const pauses = new StoredPauses(served);
  return async function* (request, context) {
    const { earlier, current } = splitInput(request.inputItems);
    const deltas = new Readable({ objectMode: true, read() {} });
    const ending = takeTurn(served, {
      turnId: context.responseId,
      conversationId: conversationOf(context),
      read: () => sentIn(current),
      pauses: slotOf(pauses, request, context),
      history: async () => historyOf(await context.history(), earlier),
      // Text that nobody is waiting for is held back, so that a failure leaves the envelope as the only output.
      onText: request.stream ? (text) => deltas.push(text) : undefined,
    });
    void ending.then(() => deltas.push(null));
    yield* deltas;
    yield* lastOutputs(await ending);
  };
}

function* lastOutputs(end: TurnEnd): Generator<Output> {
  if ("envelope" in end) {
    const { error, finalMessage } = explanationOf(end.envelope);
    yield { type: "message", content: finalMessage };
    yield { type: end.outcome === "rejected" ? "rejected" : "failed", ...error };
    return;
  }
  if (!end.streamed && (end.text || end.outcome === "completed")) yield { type: "message", content: end.text };
  if (end.outcome === "completed") return;
  yield { type: "message", content: end.question };
  yield { type: "metadata", metadata: { status: INPUT_REQUIRED } };
  yield { type: "state", state: PAUSED };
  yield { type: "paused" };
}

/** Finding the pause can fail, so it is part of the turn. */
function slotOf(pauses: StoredPauses, request: ResponseRequest, context: ResponseContext): PauseSlot {
  const next = request.store === false ? undefined : context.responseId;
  let slot: PauseSlot | undefined;
  return {
    async claim() {
      slot = pauses.slot({ ...(await findQuestion(request, context)), next });
      return slot.claim();
    },
    settle: async (pause) => slot?.settle?.(pause),
    release: async () => slot?.release?.(),
  };
}

async function findQuestion(request: ResponseRequest, context: ResponseContext): Promise<Omit<PausePlaces, "next">> {
  const previous = await context.previous();
  if (previous?.state === PAUSED) {
    return { answers: previous.response.id, mustAnswer: Boolean(request.previous_response_id) };
  }
  if (!previous || previous.response.status === "completed") return { answers: undefined };
  // The turn before may be an answer that failed, was canceled or is still running.
  return { answers: (await context.history()).findLast(({ role }) => role === "assistant")?.response_id };
}
