/** A bearer token, as a `TokenCredential` gives it. */
export interface AccessToken {
  token: string;
  /** Milliseconds since 1970. */
  expiresOnTimestamp: number;
}

/** The shape of the credentials in `@azure/identity`. */
export interface TokenCredential {
  getToken(scopes: string | string[], options?: object): Promise<AccessToken | null>;
}

/** `DefaultAzureCredential`, imported when the first token is needed because that takes about 300 ms. */
export function defaultCredential(): TokenCredential {
  let loading: Promise<TokenCredential> | undefined;
  return {
    async getToken(scopes, options) {
      loading ??= import("@azure/identity").then((identity) => new identity.DefaultAzureCredential());
      return (await loading).getToken(scopes, options);
    },
  };
}
