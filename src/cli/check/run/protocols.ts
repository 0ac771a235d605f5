import { randomUUID } from "node:crypto";
import type { FoundryServices } from "../../../emulator/services/server.js";
import { textAt } from "../../../host/fields.js";
import { CALL_ID_HEADER, CORRELATION_ID_HEADER, USER_ID_HEADER } from "../../../host/http/headers.js";
import { PROTOCOLS, type ProtocolName } from "../../../inspector/view.js";
import { sendA2A } from "../../remote/a2a.js";
import type { FoundCard } from "../../remote/card.js";
import { Client, RemoteError } from "../../remote/client.js";
import { sendInvocations } from "../../remote/invocations.js";
import { answered, caught, isBadInput, refusedInput } from "../../remote/probe.js";
import { sendResponses } from "../../remote/responses.js";
import type { Outcome, Turn } from "../../remote/turn.js";
import { withProgress } from "../../terminal.js";
import type { Finding, Place } from "../finding.js";
import { declaration } from "../rules/protocols.js";
import { checkServedCard, fetchServedCard, manifestCard } from "./card.js";
import type { Trial } from "./trial.js";

const USER = "agent-host-check";
const NEEDS_FOUNDRY = "It is served, but its answer needs a model, a toolbox or another agent, and check is offline.";

const SENDERS: Record<ProtocolName, (client: Client, url: string, turn: Turn) => Promise<Outcome>> = {
  a2a: (client, url, turn) => sendA2A(client, { url }, turn),
  responses: sendResponses,
  invocations: sendInvocations,
};

/** One message, and what came of it. */
interface Exchange {
  protocol: ProtocolName;
  sent: Outcome | RemoteError;
  /** The card's example that was sent, if the message was one. */
  example: Example | undefined;
  /** Whether the agent asked meanwhile for a model, or for something else that only Foundry has. */
  needsFoundry: boolean;
  isEchoed: boolean;
}

interface Example {
  text: string;
  place: Place;
}

/** Sends one message on each declared protocol, and then the card's other examples on one of them. */
export async function checkProtocols(trial: Trial, services: FoundryServices): Promise<void> {
  const { agent, options } = trial;
  const declared = [...new Set(agent.manifest.protocols.map(({ protocol }) => protocol))];
  const card = declared.includes("a2a") ? await fetchServedCard(trial) : undefined;
  const [first, ...others] = options.message === undefined ? examplesOf(agent, card) : [];

  const exchanges: Exchange[] = [];
  for (const name of declared) {
    const protocol = PROTOCOLS.find((known) => known === name);
    if (protocol) exchanges.push(await exchange(trial, services, protocol, first));
    else trial.skip(name, "This protocol is not one that check can speak.");
  }
  const served = exchanges.filter((one) => {
    // An Invocations handler may take a body of its own, where the card's examples are for the other protocols.
    const isOwnFormat = one.protocol === "invocations" && isRefused(one) && exchanges.some(isAccepted);
    const isServed = judge(trial, isOwnFormat ? { ...one, example: undefined } : one);
    if (isServed && one.protocol === "a2a" && card) checkServedCard(trial, card);
    return isServed;
  });

  const accepted = served.filter(isAccepted).map(({ protocol }) => protocol);
  const protocol = accepted.find((name) => name !== "invocations") ?? accepted[0];
  for (const example of others) {
    const one = protocol && (await exchange(trial, services, protocol, example));
    if (one && !isAccepted(one)) judge(trial, one);
  }
  // The gateway does not pass x-client-* headers on to A2A, so no agent needs to echo one there.
  checkCorrelation(
    trial,
    served.filter(({ protocol }) => protocol !== "a2a"),
  );
}

/** The examples of the manifest's card, and then those that only the served card has. */
function examplesOf(agent: Place, served: FoundCard | RemoteError | undefined): Example[] {
  const places = agent.at("agentCard", "skills").children.flatMap((skill) => skill.at("examples").children);
  const skills = served && !(served instanceof RemoteError) ? manifestCard(served.card).skills : [];
  const examples = [
    ...places.map((place) => ({ text: place.text ?? "", place })),
    ...skills.flatMap((skill) => skill.examples.map((text) => ({ text, place: declaration(agent, "a2a") }))),
  ];
  return examples.filter(({ text }, index) => text && examples.findIndex((other) => other.text === text) === index);
}

/** Sends a message with the headers that the gateway would add. */
async function exchange(
  trial: Trial,
  services: FoundryServices,
  protocol: ProtocolName,
  example: Example | undefined,
): Promise<Exchange> {
  const { sandbox, options, modelCalls } = trial;
  const correlationId = randomUUID();
  const headers = () => ({
    [USER_ID_HEADER]: USER,
    [CALL_ID_HEADER]: services.callIdFor(USER),
    [CORRELATION_ID_HEADER]: correlationId,
  });
  const client = new Client({ origin: sandbox.url, headers }).within(options.timeout);
  const text = example?.text ?? options.message ?? "Hello";
  const sent = await withProgress(`Calling ${protocol}`, () =>
    caught(SENDERS[protocol](client, `${sandbox.url}/${protocol}`, { text })),
  );
  const isEchoed = client.attempts[0]?.headers?.get(CORRELATION_ID_HEADER) === correlationId;
  return { protocol, sent, example, needsFoundry: trial.modelCalls > modelCalls, isEchoed };
}

function isRefused({ protocol, sent }: Exchange): boolean {
  return sent instanceof RemoteError ? protocol === "invocations" && isBadInput(sent) : refusedInput(sent);
}

function isAccepted({ sent }: Exchange): boolean {
  return !(sent instanceof RemoteError) && answered(sent) && !refusedInput(sent);
}

/** Reports an exchange, and gives whether its protocol is served. */
function judge(trial: Trial, one: Exchange): boolean {
  const { protocol, sent, example } = one;
  const place = declaration(trial.agent, protocol);
  const isError = sent instanceof RemoteError;
  if (isAccepted(one) || (isRefused(one) && !example)) trial.pass(protocol, "It answers.");
  else if (isError && isPlatformFailure(sent)) {
    const cause = `POST /${protocol} is served, but the agent cannot use the tokens or the storage that check gives it.`;
    trial.findWithOutput(place.error(protocol, cause, "Mend what its output shows: on Foundry it would fail too."));
  } else if (!isError || isRefused(one) || isAgentsFailure(sent)) {
    if (one.needsFoundry) trial.skip(protocol, NEEDS_FOUNDRY);
    else trial.findWithOutput(failedTurn(place, one));
  } else {
    const cause = `${protocol} is declared, but POST /${protocol} does not answer as it should (${reasonOf(sent)}).`;
    const finding = place.error(protocol, cause, `Serve ${protocol}, or take it out of both protocol lists.`);
    if (sent.attempt.status === 404) trial.find(finding);
    else trial.findWithOutput(finding);
    return false;
  }
  return true;
}

function failedTurn(place: Place, one: Exchange): Finding {
  const { protocol, sent, example } = one;
  if (example) {
    const cause = `On ${protocol}, the agent ${isRefused(one) ? "refuses" : "fails"} an example of its own card (${reasonOf(sent)}).`;
    const fix = isRefused(one)
      ? "Make the example one that the agent takes: callers copy it."
      : "Mend the agent or the example. If it needs a key or a service that check lacks, give that with --env.";
    return example.place.error("card-example", cause, fix);
  }
  const cause = `POST /${protocol} is served, but the turn failed. That is to be expected if it needs a model, as check is offline.`;
  return place.warning(protocol, cause, "If it needs none, mend what its output shows. --message sends other input.");
}

function reasonOf(sent: Outcome | RemoteError): string {
  const [what, detail] =
    sent instanceof RemoteError ? [sent.message, textAt(sent.body, "error", "message")] : [sent.state, sent.detail];
  return detail ? `${what}: ${detail.slice(0, 300)}` : what;
}

/** An A2A error has status 200, so it names no source. */
function isPlatformFailure({ attempt, codes }: RemoteError): boolean {
  return codes.includes("storage_unavailable") || attempt.headers?.get("x-platform-error-source") === "platform";
}

/** How a host reports that the agent's own code threw. */
function isAgentsFailure({ attempt, code }: RemoteError): boolean {
  return (attempt.status === 500 && attempt.headers?.has("x-platform-error-source") === true) || code === -32603;
}

function checkCorrelation(trial: Trial, exchanges: Exchange[]): void {
  const silent = exchanges.flatMap(({ protocol, isEchoed }) => (isEchoed ? [] : protocol));
  if (silent[0]) {
    const cause = `The replies on ${silent.join(" and ")} do not echo ${CORRELATION_ID_HEADER}, so no call can be traced.`;
    const fix = "Copy that header from each request to its reply.";
    trial.find(declaration(trial.agent, silent[0]).error("correlation", cause, fix));
  } else if (exchanges.length > 0) trial.pass("correlation", `It echoes ${CORRELATION_ID_HEADER}.`);
  else trial.skip("correlation", "Neither Responses nor Invocations answered.");
}
