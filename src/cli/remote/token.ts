import { isFoundryDomain, isPrivateChannel } from "../../foundry/endpoint.js";
import { tokensOf } from "../../foundry/tokens.js";
import { CommandError, EXIT } from "../exit.js";
import { withProgress } from "../terminal.js";

export const GET_A_TOKEN = "az login, or pass --token with a token for the scope https://ai.azure.com/.default";

/** The token for a URL's origin: the one given, else `AGENT_HOST_TOKEN`, else Entra's for Foundry's own domain. */
export async function findToken(url: URL, given: string | undefined): Promise<string | undefined> {
  const token = withoutScheme(given ?? process.env.AGENT_HOST_TOKEN ?? "");
  if (!token) return isFoundryDomain(url) ? entraToken() : undefined;
  if (!/^[\x20-\x7e]+$/.test(token)) {
    throw new CommandError("The token has a line break or another character that no header can hold.", EXIT.usage);
  }
  if (!isPrivateChannel(url)) {
    const fix = "Use https://, or leave out --token and AGENT_HOST_TOKEN.";
    throw new CommandError(`A token is sent over plain HTTP only to loopback, not to ${url.host}. ${fix}`, EXIT.usage);
  }
  return token;
}

function withoutScheme(text: string): string {
  return text.trim().replace(/^Bearer\s+/i, "");
}

async function entraToken(): Promise<string> {
  try {
    return withoutScheme(await withProgress("Getting an Entra token", () => tokensOf().authorization(undefined)));
  } catch (error) {
    throw new CommandError(
      `No Entra token could be had. Run ${GET_A_TOKEN}.\n${(error as Error).message}`,
      EXIT.denied,
    );
  }
}
