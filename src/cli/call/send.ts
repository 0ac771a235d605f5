import type { ProtocolName } from "../../inspector/view.js";
import { CommandError, EXIT } from "../exit.js";
import { sendA2A } from "../remote/a2a.js";
import { fetchCard, isAbsent, routeOf } from "../remote/card.js";
import type { Client } from "../remote/client.js";
import { sendInvocations } from "../remote/invocations.js";
import { sendResponses } from "../remote/responses.js";
import type { Target } from "../remote/target.js";
import type { Outcome, Turn } from "../remote/turn.js";

export type Sent = { protocol: ProtocolName } & Outcome;

/** Sends on the protocol that was asked for, else on the first that the agent serves. */
export async function send(client: Client, target: Target, asked: ProtocolName | undefined, turn: Turn): Promise<Sent> {
  const { routes, cards, named } = target;
  const protocol = asked ?? named ?? (turn.questionId && (turn.taskId ? "a2a" : "invocations"));
  if (turn.questionId && (protocol === "responses" || (protocol === "a2a" && !turn.taskId))) {
    const advice = protocol === "a2a" ? "On A2A it goes with --task." : "On Responses --task names the question.";
    throw new CommandError(`--question is for Invocations, and for A2A. ${advice}`, EXIT.usage);
  }
  const responses = async () => ({
    protocol: "responses" as const,
    ...(await sendResponses(client, routes.responses, turn)),
  });
  const invocations = async () => {
    if (turn.taskId)
      throw new CommandError("Invocations has no tasks. Go on with --context, and answer with --question.", EXIT.usage);
    return { protocol: "invocations" as const, ...(await sendInvocations(client, routes.invocations, turn)) };
  };
  if (protocol === "responses") return responses();
  if (protocol === "invocations") return invocations();
  if (named === "invocations")
    return { protocol: "a2a", ...(await sendA2A(client, { url: routes.invocations }, turn)) };

  // An id means something else on another protocol.
  const mayGoOn = (error: unknown) => !protocol && !turn.contextId && !turn.taskId && isAbsent(error);
  const card = await fetchCard(client, cards).catch((error) => (mayGoOn(error) ? undefined : Promise.reject(error)));
  if (card) return { protocol: "a2a", ...(await sendA2A(client, routeOf(card), turn)) };
  return responses().catch((error) => (mayGoOn(error) ? invocations() : Promise.reject(error)));
}
