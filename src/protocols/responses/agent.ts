import { Readable } from "node:stream";
import type { PauseSlot } from "../../agent/pause.js";
import { type PausePlaces, StoredPauses } from "../../agent/stored-pauses.js";
import { type ServedAgent, type TurnEnd, takeTurn } from "../../agent/turn.js";
import { historyOf, sentIn, splitInput } from "./agent-input.js";
import type { Output, Respond, ResponseContext, ResponseRequest } from "./handler.js";

/** What a paused response keeps as its state. Callers can put anything into metadata, but not there. */
const PAUSED = "paused";

/** Answers each response with one turn of an agent. A pause is kept under the id of the response that asked. */
export function agentResponder(served: ServedAgent): Respond {
  const pauses = new StoredPauses(served);
  return async function* (request, context) {
    const { responseId, correlationId = "" } = context;
    const conversationId = context.conversationId ?? context.firstResponseId;
    yield { type: "metadata", metadata: { correlationId, conversationId } };

    const { earlier, current } = splitInput(request.inputItems);
    const deltas = new Readable({ objectMode: true, read() {} });
    const ending = takeTurn(served, {
      turnId: responseId,
      conversationId,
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
    const { errorCode: code, detail: message } = end.envelope;
    yield { type: "message", content: JSON.stringify(end.envelope) };
    yield { type: end.outcome === "rejected" ? "rejected" : "failed", code, message };
    return;
  }
  if (!end.streamed && (end.text || end.outcome === "completed")) yield { type: "message", content: end.text };
  if (end.outcome === "completed") return;
  yield { type: "message", content: end.question };
  yield { type: "metadata", metadata: { status: "input_required" } };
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
  if (previous?.state === PAUSED)
    return { answers: previous.response.id, mustAnswer: Boolean(request.previous_response_id) };
  if (!previous || previous.response.status === "completed") return { answers: undefined };
  // The turn before may be an answer that failed, was canceled or is still running.
  return { answers: (await context.history()).findLast(({ role }) => role === "assistant")?.response_id };
}
