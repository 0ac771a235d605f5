import { type ManagedIdentitySettings, managedIdentitySettings } from "./config.js";
import { requestJson } from "./http/client.js";

/** A bearer token. */
export interface AccessToken {
  token: string;
  /** Milliseconds since 1970. */
  expiresOnTimestamp: number;
}

/** The shape of the credentials in `@azure/identity`. */
export interface TokenCredential {
  getToken(scopes: string | string[], options?: object): Promise<AccessToken | null>;
}

/** The scope of a token for any of a Foundry project's services. */
export const FOUNDRY_SCOPE = "https://ai.azure.com/.default";

const REFRESH_BEFORE_MILLISECONDS = 5 * 60_000;
const ENDPOINT_MILLISECONDS = 10_000;

/** Whether a token has so long to live that nobody need ask for the next. */
export function isFresh(token: AccessToken): boolean {
  return token.expiresOnTimestamp - Date.now() > REFRESH_BEFORE_MILLISECONDS;
}

/**
 * Gives the tokens that `DefaultAzureCredential` would. Where that would ask a sandbox's identity endpoint, this makes
 * the one call itself. The library, which is slow to load, serves every other source, and retries or explains a failure.
 */
export class DefaultCredential implements TokenCredential {
  /** The endpoint's latest answer for each scope. */
  readonly #answers = new Map<string, Promise<AccessToken | undefined>>();
  #library: Promise<TokenCredential> | undefined;

  async getToken(scopes: string | string[], options?: object): Promise<AccessToken | null> {
    const [scope, ...others] = [scopes].flat();
    const { claims, tenantId } = (options ?? {}) as { claims?: string; tenantId?: string };
    const token = scope && others.length === 0 && !claims && !tenantId && (await this.fromEndpoint(scope));
    if (token) return token;
    this.#library ??= import("@azure/identity").then((identity) => new identity.DefaultAzureCredential());
    return (await this.#library).getToken(scopes, options);
  }

  /** The identity endpoint's token, if that is the source and it answers. Concurrent callers share one call. */
  async fromEndpoint(scope: string): Promise<AccessToken | undefined> {
    const settings = managedIdentitySettings();
    if (!settings) return undefined;
    const latest = this.#answers.get(scope);
    const held = latest && (await latest);
    if (held && isFresh(held)) return held;
    if (this.#answers.get(scope) === latest) {
      this.#answers.set(
        scope,
        askEndpoint(settings, scope).catch(() => undefined),
      );
    }
    return this.#answers.get(scope);
  }
}

/** App Service's dialect of managed identity. */
async function askEndpoint(settings: ManagedIdentitySettings, scope: string): Promise<AccessToken | undefined> {
  const url = new URL(settings.endpoint);
  url.searchParams.set("api-version", "2019-08-01");
  url.searchParams.set("resource", scope.replace(/\/\.default$/, ""));
  if (settings.clientId) url.searchParams.set("client_id", settings.clientId);
  const headers = { "x-identity-header": settings.secret };
  const { status, body } = await requestJson(url, { headers, signal: AbortSignal.timeout(ENDPOINT_MILLISECONDS) });
  const { access_token: token, expires_on: expiresOn } = Object(body);
  const expiresOnTimestamp = Number(expiresOn) * 1000;
  return status === 200 && typeof token === "string" && expiresOnTimestamp > 0
    ? { token, expiresOnTimestamp }
    : undefined;
}
