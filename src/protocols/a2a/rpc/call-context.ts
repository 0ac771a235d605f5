import { type AgentCard, Extensions } from "@a2a-js/sdk";
import { RequestMalformedError } from "@a2a-js/sdk/errors";
import {
  type ServerCallContext,
  type ServerCallContextBuilderOptions,
  UnauthenticatedUser,
  type User,
} from "@a2a-js/sdk/server";
import type { Exchange } from "../../../host/http/exchange.js";
import { USER_ID_HEADER } from "../../../host/http/headers.js";
import { attachCall } from "./call.js";

/** The SDK's `ServerCallContextBuilder`, which may also be async. `user` is the platform's user. */
export type ContextBuilder = (
  options: ServerCallContextBuilderOptions,
) => ServerCallContext | Promise<ServerCallContext>;

const NOBODY = new UnauthenticatedUser();

export function builderOptions(
  exchange: Exchange,
  version: string,
  extensions: string | undefined,
): ServerCallContextBuilderOptions & { user: User } {
  const { userId } = exchange.scope.ids;
  return {
    user: userId ? { isAuthenticated: true, userName: userId } : NOBODY,
    headers: exchange.headers,
    extensions: Extensions.parseServiceParameter(extensions),
    requestedVersion: version,
  };
}

/** Makes the context's user the caller: the platform's user combined with the one that the builder named. */
export function bindCaller(context: ServerCallContext, platformUser: User, exchange: Exchange): void {
  const own = context.user === platformUser ? undefined : context.user;
  const userName = own?.userName ?? "";
  const platformUserId = exchange.headers[USER_ID_HEADER];
  const isAuthenticated = Boolean(userName && own?.isAuthenticated);
  attachCall(context, { exchange, caller: { platformUserId, userName, isAuthenticated } });

  const name = combinedName(platformUser.userName, userName);
  if (name === context.user?.userName) return;
  // The builder's user stays behind it, with any roles or claims.
  const user = Object.create(own ?? NOBODY, {
    userName: { value: name, enumerable: true },
    isAuthenticated: { value: isAuthenticated || platformUser.isAuthenticated, enumerable: true },
  });
  Object.defineProperty(context, "user", { value: user });
}

/** No two callers may share a name, and none may have "unknown", which the SDK's stores use for nobody. */
function combinedName(platformUserId: string, userName: string): string {
  const isPlain = !userName && platformUserId !== "unknown" && !platformUserId.startsWith("[");
  return isPlain ? platformUserId : JSON.stringify([platformUserId, userName]);
}

/** The tenants that the card's interfaces name. With none, a tenant is only a namespace that the caller picks. */
export function declaredTenants(card: AgentCard): string[] {
  const tenants = card.supportedInterfaces.map(({ tenant }) => tenant);
  return tenants.some(Boolean) ? tenants : [];
}

/** Settles the tenant between the builder, the card and the request, and leaves it on the context or in `params`. */
export function bindTenant(context: ServerCallContext, params: { tenant?: unknown }, declared: string[]): void {
  const allowed = context.tenant ? [context.tenant] : declared;
  if (params.tenant && allowed.length > 0 && !allowed.includes(String(params.tenant))) {
    throw new RequestMalformedError("params.tenant is not a tenant of this agent. Use the one on the agent's card.");
  }
  // The SDK's dispatcher moves `params.tenant` to the context, and throws if one is there already.
  if (context.tenant !== undefined) params.tenant = undefined;
  else if (!params.tenant && declared[0] && !declared.includes("")) context.setTenant(declared[0]);
}
