import { textAt } from "../../host/fields.js";
import { EXIT } from "../exit.js";
import { shellWord } from "../terminal.js";
import type { RemoteError } from "./client.js";
import type { Target } from "./target.js";
import { GET_A_TOKEN } from "./token.js";

/** What a failure means, and what to do next. */
export interface Diagnosis {
  /** A stable name, for scripts and searches. */
  code: string;
  cause: string;
  next: string;
}

export const UPDATE_ENDPOINT = "azd ai agent endpoint update";
export const GRANT_ROLE =
  'az role assignment create --role "Foundry Agent Consumer" --assignee PRINCIPAL_ID --scope PROJECT_RESOURCE_ID';
const USE_DEVS_ENDPOINT = "compare the URL with those that agent-host dev prints";

const NO_IDENTITY = ["caller_unknown", "unsupported_container_protocol_version"];
/** The same refusal in A2A 1.0 and 0.3. */
const NOT_BRIDGED = ["HOSTED_AGENT_NOT_SUPPORTED", "HostedAgentNotSupported"];

export const IDENTITY_MISSING: Diagnosis = {
  code: "identity-missing",
  cause: "The gateway did not hand the caller's identity to the container, so it cannot keep users' data apart.",
  next: "agent-host check, as only protocol version 2.0.0 gets identity. If that passes, ask Microsoft support to enable the identity handoff",
};

export function showsNoIdentity(code: string | undefined): boolean {
  return NO_IDENTITY.includes(code ?? "");
}

/** The meaning of Foundry's replies. Much of it is known from reports only, so it is all here. */
export function diagnose(error: RemoteError, target: Target): Diagnosis {
  const { attempt, body, message } = error;
  const said = textAt(body, "error", "message") ?? textAt(body, "detail") ?? textAt(body, "title");
  const found = body === undefined ? unreachable(error) : (fromBody(error, target) ?? fromStatus(error, target));
  const { code, cause, next } = found ?? unexpected(error);
  const heard = attempt.status === undefined ? "" : ` [${message}${said ? `: ${said.slice(0, 300)}` : ""}]`;
  return { code, cause: cause + heard, next };
}

export function exitCodeOf({ code }: Diagnosis): number {
  if (["unauthenticated", "forbidden"].includes(code)) return EXIT.denied;
  return ["unreachable", "not-found", "not-ready"].includes(code) ? EXIT.unreachable : EXIT.failed;
}

function unreachable({ attempt, message }: RemoteError): Diagnosis {
  const cause = attempt.status
    ? "The reply broke off."
    : `No reply came from ${new URL(attempt.url).host}: ${message}.`;
  return { code: "unreachable", cause, next: "check the address and the network, and that the agent is running" };
}

function fromBody({ code, codes }: RemoteError, { foundry }: Target): Diagnosis | undefined {
  if (codes.some(showsNoIdentity)) return IDENTITY_MISSING;
  if (code === -32099 && foundry && codes.some((name) => NOT_BRIDGED.includes(name))) {
    return {
      code: "a2a-refused",
      cause:
        "Foundry serves the card but refuses A2A calls: its bridge does not take hosted agents, and native A2A is not on.",
      next: `ask Microsoft to enable native A2A for the project, for a version that declares a2a 1.0.0. Until then, call it on Responses or Invocations, or set viaInvocations and run: agent-host call ${shellWord(`${foundry.endpoint}/protocols/invocations`)} Hello --protocol a2a`,
    };
  }
  if (code !== -32009) return undefined;
  return {
    code: "a2a-version",
    cause:
      "A2A version 1.0 was asked for and refused: the agent speaks only 0.3, or a gateway drops the A2A-Version header.",
    next: "agent-host check. If that fails, serve A2A 1.0 and run azd deploy. If it passes, the gateway is at fault",
  };
}

function fromStatus({ attempt }: RemoteError, { foundry, url }: Target): Diagnosis | undefined {
  const { status, hadToken, headers } = attempt;
  const details = headers?.get("x-adc-response-details") ?? "";
  const { origin } = new URL(attempt.url);
  if (status === 401 && origin !== url.origin) {
    const cause = `The card or a redirect led to ${origin}, which wants a token. A token goes only to ${url.origin}.`;
    return { code: "unauthenticated", cause, next: "if you trust that origin, call it directly" };
  }
  if (status === 401) {
    const cause = hadToken
      ? "The token was refused: it has expired, or is for another scope or tenant."
      : "A token is needed, and none was sent.";
    return { code: "unauthenticated", cause, next: `${GET_A_TOKEN}. The emulator takes any name, as in --token ann` };
  }
  if (status === 403) {
    return {
      code: "forbidden",
      cause: "The caller has no role that allows this, or the session is another caller's.",
      next: GRANT_ROLE,
    };
  }
  if (status === 404 && foundry) {
    const cause = `Foundry has no such route: the endpoint does not enable the protocol, there is no agent "${foundry.agent}", or the caller has no role.`;
    return { code: "not-found", cause, next: url.protocol === "https:" ? UPDATE_ENDPOINT : USE_DEVS_ENDPOINT };
  }
  if (status === 404 || status === 405) {
    const next =
      "give a container's origin, a card's URL, the Endpoint that agent-host dev prints, or https://ACCOUNT.services.ai.azure.com/api/projects/PROJECT/agents/NAME";
    return { code: "not-found", cause: "The server answers, but what was asked for is not there.", next };
  }
  if (status === 424 || details.includes("ReadinessTimeout")) {
    const cause =
      "The container is not there to answer: it crashes at start or on this message, or does not listen on 0.0.0.0 at PORT.";
    return { code: "not-ready", cause, next: "agent-host check, with this message as --message" };
  }
  if (status !== 429) return undefined;
  return {
    code: "quota",
    cause: "A quota is used up, often that of concurrent sessions.",
    next: "wait, or delete idle sessions",
  };
}

function unexpected({ attempt }: RemoteError): Diagnosis {
  const id = attempt.headers?.get("x-request-id")?.split(",")[0];
  return {
    code: "unexpected",
    cause: "The request failed.",
    next: `read the agent's log${id ? ` for request ${id}` : ""}`,
  };
}
