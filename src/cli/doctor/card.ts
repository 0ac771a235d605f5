import { type FoundCard, fetchCard, routeOf } from "../remote/card.js";
import { RemoteError } from "../remote/client.js";
import { UPDATE_ENDPOINT } from "../remote/diagnosis.js";
import type { Records } from "./records.js";
import type { Visit } from "./visit.js";

/** The card must be refused without a token, and list JSON-RPC 1.0 with one. */
export async function readCard(visit: Visit, { enabled }: Records): Promise<FoundCard | undefined> {
  const { cards } = visit.target;
  if (enabled?.includes("a2a") === false) {
    const detail = "The endpoint does not enable a2a, so there is no card.";
    const next = `for A2A, add a2a to agentEndpoint.protocols in azure.yaml, then run ${UPDATE_ENDPOINT}`;
    return void visit.report({ step: "card", status: "warning", code: "a2a-off", detail, next });
  }

  const open = await visit.ask("Asking for the card without a token", (client) =>
    fetchCard(client.with({ token: undefined }), cards),
  );
  if (!(open instanceof RemoteError)) {
    const next = `set agentEndpoint.authorizationSchemes to Entra in azure.yaml, then run ${UPDATE_ENDPOINT}`;
    visit.report({
      step: "card",
      status: "warning",
      code: "card-open",
      detail: "The card is served without a token.",
      next,
    });
  }
  const found = await visit.ask("Reading the card", async (client) => {
    const card = await fetchCard(client, cards);
    return { ...card, route: routeOf(card) };
  });
  // With no record to go by, a 404 may be an agent that is not meant to have A2A.
  if (found instanceof RemoteError)
    return void visit.fail("card", found, !enabled && found.attempt.status === 404 ? "warning" : "error");
  visit.seen.card = found.card;
  visit.pass("card", `It offers JSON-RPC 1.0 at ${found.route.url}. That does not yet show that calls work.`);
  return found;
}
