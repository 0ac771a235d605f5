// A turn from its message to its end, on any protocol.
import { Refused } from "../../client/read.js";
import type { Reply } from "../../client/reply.js";
import { sleep } from "../emulator.js";
import { isOpen, isRunning, type ProtocolName } from "../view.js";
import { a2a } from "./a2a.js";
import type { Exchange, Wire } from "./gateway.js";
import { invocations } from "./invocations.js";
import { responses } from "./responses.js";

const WIRES: Record<ProtocolName, Wire> = { a2a, responses, invocations };
const POLL_MILLISECONDS = 1000;
const RECONNECT_MILLISECONDS = 2000;
/** The HTTP statuses and JSON-RPC codes that say that a message was not taken. */
const NOT_TAKEN = [400, 401, 403, 413, 415, 424, 429, 503, -32602, -32005];
const BROKE_OFF = "The reply broke off before the turn ended.";

/** Sends a turn's message, and follows the turn until it ends, pauses or is lost. */
export async function takeTurn(exchange: Exchange, answers: Reply | undefined): Promise<void> {
  const { turn, conversation, signal } = exchange;
  try {
    await WIRES[conversation.protocol].send(exchange, answers);
  } catch (error) {
    if (signal.aborted) return;
    if (error instanceof Refused) {
      const wasNotTaken = answers !== undefined && NOT_TAKEN.includes(error.status);
      Object.assign(turn, { state: "failed", refusal: error.failure, wasNotTaken });
    } else if (!(await waitToReconnect(exchange))) return;
  }
  if (isRunning(turn.state)) await followTurn(exchange);
}

/** Asks after a turn, and goes on for as long as that runs. */
export async function followTurn(exchange: Exchange): Promise<void> {
  const { turn, conversation, signal } = exchange;
  const giveUp = (remark: string) => {
    // A handler that answers 202 need not have a status route.
    if (turn.reply?.state === "accepted") turn.state = "accepted";
    else if (isRunning(turn.state)) Object.assign(turn, { state: "lost", remark });
  };
  if (!turn.reply?.taskId) return giveUp(BROKE_OFF);
  do {
    try {
      await WIRES[conversation.protocol].follow(exchange);
      if (isRunning(turn.state)) await sleep(POLL_MILLISECONDS);
    } catch (error) {
      if (signal.aborted) return;
      if (error instanceof Refused) return giveUp(`${BROKE_OFF} Asked for it, the agent said: ${error.message}`);
      if (!(await waitToReconnect(exchange))) return;
    }
  } while (isRunning(turn.state) && !signal.aborted);
}

/** After a broken connection a background caller asks again. Any other has lost its turn. */
async function waitToReconnect({ turn }: Exchange): Promise<boolean> {
  if (!isRunning(turn.state)) return false;
  if (turn.isBackground && turn.reply?.taskId) return sleep(RECONNECT_MILLISECONDS).then(() => true);
  Object.assign(turn, { state: "lost", remark: BROKE_OFF });
  return false;
}

/** Whether a turn is ended by closing its connection, and not by a request. */
export function endsWithItsCaller({ conversation, turn }: Exchange): boolean {
  return conversation.protocol !== "a2a" && !turn.isBackground && isRunning(turn.state);
}

/** Asks the agent to cancel a turn, as soon as the turn has an id. It throws if the agent will not. */
export async function cancelTurn(exchange: Exchange): Promise<void> {
  const { turn, conversation } = exchange;
  while (!turn.reply?.taskId && isRunning(turn.state)) await sleep(50);
  if (isOpen(turn.state) || turn.hasHungUp) await WIRES[conversation.protocol].cancel(exchange);
}
