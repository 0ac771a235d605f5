import { randomUUID } from "node:crypto";
import type { FoundryServices } from "../../../emulator/services/server.js";
import { textAt } from "../../../host/fields.js";
import { CALL_ID_HEADER, CORRELATION_ID_HEADER, USER_ID_HEADER } from "../../../host/http/headers.js";
import { PROTOCOLS, type ProtocolName } from "../../../inspector/view.js";
import { sendA2A } from "../../remote/a2a.js";
import { Client, RemoteError } from "../../remote/client.js";
import { sendInvocations } from "../../remote/invocations.js";
import { answered, caught, isBadInput, sampleMessage } from "../../remote/probe.js";
import { sendResponses } from "../../remote/responses.js";
import type { Outcome, Turn } from "../../remote/turn.js";
import { withProgress } from "../../terminal.js";
import { declaration } from "../rules/protocols.js";
import { checkServedCard } from "./card.js";
import type { Trial } from "./trial.js";

const USER = "agent-host-check";

const SENDERS: Record<ProtocolName, (client: Client, url: string, turn: Turn) => Promise<Outcome>> = {
  a2a: (client, url, turn) => sendA2A(client, { url }, turn),
  responses: sendResponses,
  invocations: sendInvocations,
};

/** Sends one message on each declared protocol, with the headers that the gateway would add. */
export async function checkProtocols(trial: Trial, services: FoundryServices): Promise<void> {
  const { agent, sandbox, options } = trial;
  const text = options.message ?? sampleMessage(agent.manifest.card);
  const correlationId = randomUUID();
  const headers = () => ({
    [USER_ID_HEADER]: USER,
    [CALL_ID_HEADER]: services.callIdFor(USER),
    [CORRELATION_ID_HEADER]: correlationId,
  });
  const newClient = () => new Client({ origin: sandbox.url, headers }).within(options.timeout);

  const echoes = new Map<string, boolean>();
  for (const declared of new Set(agent.manifest.protocols.map(({ protocol }) => protocol))) {
    const name = PROTOCOLS.find((known) => known === declared);
    if (!name) {
      trial.skip(declared, "This protocol is not one that check can speak.");
      continue;
    }
    const client = newClient();
    const sent = await withProgress(`Calling ${name}`, () =>
      caught(SENDERS[name](client, `${sandbox.url}/${name}`, { text })),
    );
    if (!judge(trial, name, sent)) continue;
    if (name === "a2a") await checkServedCard(trial, newClient());
    // The gateway does not pass x-client-* headers on to A2A, so no agent needs to echo one there.
    else echoes.set(name, client.attempts[0]?.headers?.get(CORRELATION_ID_HEADER) === correlationId);
  }
  checkCorrelation(trial, echoes);
}

/** Gives whether the protocol is served. */
function judge(trial: Trial, name: ProtocolName, sent: Outcome | RemoteError): boolean {
  const place = declaration(trial.agent, name);
  const isError = sent instanceof RemoteError;
  if (isError ? name === "invocations" && isBadInput(sent) : answered(sent)) {
    trial.pass(name, "It answers.");
    return true;
  }
  if (isError && isPlatformFailure(sent)) {
    const cause = `POST /${name} is served, but the agent cannot use the tokens or the storage that check gives it.`;
    trial.findWithOutput(place.error(name, cause, "Mend what its output shows: on Foundry it would fail too."));
    return true;
  }
  if (!isError || isAgentsFailure(sent)) {
    const cause = `POST /${name} is served, but the turn failed. That is to be expected if it needs a model, as check is offline.`;
    trial.findWithOutput(
      place.warning(name, cause, "If it needs none, mend what its output shows. --message sends other input."),
    );
    return true;
  }
  const reason = [sent.message, textAt(sent.body, "error", "message")?.slice(0, 300)].filter(Boolean).join(": ");
  const finding = place.error(
    name,
    `${name} is declared, but POST /${name} does not answer as it should (${reason}).`,
    `Serve ${name}, or take it out of both protocol lists.`,
  );
  if (sent.attempt.status === 404) trial.find(finding);
  else trial.findWithOutput(finding);
  return false;
}

/** An A2A error has status 200, so it names no source. */
function isPlatformFailure({ attempt, codes }: RemoteError): boolean {
  return codes.includes("storage_unavailable") || attempt.headers?.get("x-platform-error-source") === "platform";
}

/** How a host reports that the agent's own code threw. */
function isAgentsFailure({ attempt, code }: RemoteError): boolean {
  return (attempt.status === 500 && attempt.headers?.has("x-platform-error-source") === true) || code === -32603;
}

function checkCorrelation(trial: Trial, echoes: Map<string, boolean>): void {
  const silent = [...echoes].flatMap(([name, isEchoed]) => (isEchoed ? [] : name));
  if (silent[0]) {
    const cause = `The replies on ${silent.join(" and ")} do not echo ${CORRELATION_ID_HEADER}, so no call can be traced.`;
    const fix = "Copy that header from each request to its reply.";
    trial.find(declaration(trial.agent, silent[0]).error("correlation", cause, fix));
  } else if (echoes.size > 0) trial.pass("correlation", `It echoes ${CORRELATION_ID_HEADER}.`);
  else trial.skip("correlation", "Neither Responses nor Invocations answered.");
}
