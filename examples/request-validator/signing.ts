import { createHmac } from "node:crypto";
import type { TokenCredential } from "foundry-agent-host";
import { z } from "zod";
import type { ChangeRequest, Verdict } from "./schemas.js";

const SECRET_NAME = "verdict-signing-key";
const Secret = z.object({ value: z.string().min(1) });

/** Signs verdicts with a key from Key Vault, so that a pipeline with the same key can trust one that it is handed. */
export class Signer {
  readonly #secretUrl: URL;
  #key: string | undefined;

  constructor(vaultUrl: string) {
    this.#secretUrl = new URL(`/secrets/${SECRET_NAME}?api-version=7.4`, vaultUrl);
  }

  async loadKey(credential: TokenCredential): Promise<void> {
    const signal = AbortSignal.timeout(20_000);
    const access = await credential.getToken("https://vault.azure.net/.default", { abortSignal: signal });
    const headers = { authorization: `Bearer ${access?.token}` };
    const response = await fetch(this.#secretUrl, { headers, signal, redirect: "error" }).catch((cause) => {
      throw new Error("The vault at KEY_VAULT_URL cannot be reached.", { cause });
    });
    // A parser's message would quote the secret.
    const secret = Secret.safeParse(await response.json().catch(() => undefined));
    if (!response.ok || !secret.success) {
      throw new Error(`The vault at KEY_VAULT_URL answered ${response.status} without the secret ${SECRET_NAME}.`);
    }
    this.#key = secret.data.value;
  }

  sign({ service, version, environment }: ChangeRequest, { decision }: Verdict): string {
    if (!this.#key) throw new Error("The signing key has not been loaded.");
    const claim = JSON.stringify([service, version, environment, decision]);
    return createHmac("sha256", this.#key).update(claim).digest("hex");
  }
}
