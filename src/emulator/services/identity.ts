import { createHmac, randomBytes } from "node:crypto";
import type { Context } from "hono";
import type { AccessToken } from "../../host/credential.js";
import type { Clock } from "./clock.js";
import { errorReply } from "./replies.js";

const TOKEN_SECONDS = 24 * 3600;
const FOUNDRY_RESOURCE = "https://ai.azure.com";
/** One for the process, because an agent keeps its token while each of its tests starts new services. */
const TOKEN = `emulated-${randomText()}`;

/** The agent's tokens and the callers' call ids. */
export class Identity {
  /** What the token endpoint asks for in `X-IDENTITY-HEADER`. */
  readonly endpointSecret: string = randomText();
  readonly #accepted: Set<string>;
  readonly #signingKey = randomText();
  readonly #clock: Clock;
  readonly #callIdSeconds: number;
  /** A call id is valid only in the epoch in which it was issued. */
  #epoch = 0;

  constructor(otherTokens: string[], clock: Clock, callIdSeconds: number) {
    this.#clock = clock;
    this.#callIdSeconds = callIdSeconds;
    this.#accepted = new Set([TOKEN, ...otherTokens].map((token) => `Bearer ${token}`));
  }

  /** The token of the named agent, or that of a host which runs without the gateway. */
  accessToken(agent?: string): AccessToken {
    const token = agent ? `${TOKEN}.${agent}` : TOKEN;
    return { token, expiresOnTimestamp: Date.now() + TOKEN_SECONDS * 1000 };
  }

  accepts(authorization: string | undefined): boolean {
    return authorization !== undefined && (this.#accepted.has(authorization) || Boolean(this.agentOf(authorization)));
  }

  /** The agent whose token this is, if it was issued to a named one. */
  agentOf(authorization: string | undefined): string | undefined {
    const prefix = `Bearer ${TOKEN}.`;
    return authorization?.startsWith(prefix) ? authorization.slice(prefix.length) : undefined;
  }

  /** The managed-identity endpoint, in App Service's dialect. A token for another resource does not open storage. */
  answerTokenRequest({ req }: Context): Response {
    const resource = req.query("resource");
    if (req.header("x-identity-header") !== this.endpointSecret)
      return errorReply(401, "The identity header is wrong.");
    if (!resource) return errorReply(400, "resource is missing.", "resource");
    const { token, expiresOnTimestamp } = this.accessToken(req.param("agent"));
    return Response.json({
      access_token: resource.replace(/\/$/, "") === FOUNDRY_RESOURCE ? token : `emulated-${randomText()}`,
      expires_on: String(Math.floor(expiresOnTimestamp / 1000)),
      resource,
      token_type: "Bearer",
    });
  }

  /** What `callerOf` gives for this user's call ids. */
  callerFor(user: string): string {
    return this.#sign(`user:${user}`);
  }

  /** A call id is signed rather than remembered, so any number of them takes no memory. */
  callIdFor(user: string): string {
    const claim = `${this.callerFor(user)}.${randomText()}-${this.#epoch}-${this.#clock.seconds}`;
    return `${claim}.${this.#sign(claim)}`;
  }

  /** An opaque name that is the same for all call ids of one user. `undefined` for an unknown or expired id. */
  callerOf(callId: string | undefined): string | undefined {
    const [caller, nonce] = callId?.split(".") ?? [];
    const claim = `${caller}.${nonce}`;
    const [, epoch, issuedAt] = nonce?.split("-") ?? [];
    const isCurrent = Number(epoch) === this.#epoch && this.#clock.seconds - Number(issuedAt) <= this.#callIdSeconds;
    return isCurrent && callId === `${claim}.${this.#sign(claim)}` ? caller : undefined;
  }

  expireCallIds(): void {
    this.#epoch++;
  }

  #sign(text: string): string {
    return createHmac("sha256", this.#signingKey).update(text).digest("hex").slice(0, 24);
  }
}

function randomText(): string {
  return randomBytes(12).toString("hex");
}
