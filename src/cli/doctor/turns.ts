import { type Client, RemoteError } from "../remote/client.js";
import { IDENTITY_MISSING, showsNoIdentity } from "../remote/diagnosis.js";
import { answered, isBadInput, refusedInput } from "../remote/probe.js";
import type { Outcome, Turn } from "../remote/turn.js";
import type { Visit } from "./visit.js";

/** Sends this run's message, in its session. */
export interface Requests {
  send(label: string, how: (client: Client, turn: Turn) => Promise<Outcome>): Promise<Outcome | RemoteError>;
}

/** Reports one real request, and gives whether it reached the agent's own code. */
export function reportTurn(visit: Visit, step: string, sent: Outcome | RemoteError): sent is Outcome {
  if (sent instanceof RemoteError) {
    if (step !== "invocations" || !isBadInput(sent)) visit.fail(step, sent);
    else {
      const detail = `The test message was refused as bad input. [${sent.message}]`;
      visit.report({
        step,
        status: "warning",
        code: "bad-input",
        detail,
        next: "pass one that it takes with --message",
      });
    }
    return false;
  }
  if (showsNoIdentity(sent.code)) {
    const { code, cause, next } = IDENTITY_MISSING;
    visit.report({ step, status: "error", code, detail: cause, next });
    return false;
  }
  if (refusedInput(sent))
    visit.pass(step, "The agent answered, refusing the test message as bad input. --message sends another.");
  else if (answered(sent)) visit.pass(step, `The agent answered (${sent.state}).`);
  else {
    const detail = `The request reached the agent, and its turn ended as ${sent.state}. ${sent.detail?.slice(0, 300) ?? ""}`;
    visit.report({
      step,
      status: "error",
      code: "turn-failed",
      detail,
      next: "agent-host dev, and send it the same message",
    });
  }
  return true;
}
