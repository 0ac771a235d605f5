import { chmodSync } from "node:fs";
import { delimiter, join } from "node:path";
import { createHost } from "foundry-agent-host";
import { expect, onTestFinished, test, vi } from "vitest";
import { folderWith } from "../support/folder.ts";
import { startRecorder } from "./recorder.ts";

const SCOPE = "https://ai.azure.com/.default";

/** A host's default credential, beside an identity endpoint whose tokens are numbered. */
async function start({ env = {}, seconds = 3600, failures = 0 } = {}) {
  const { origin, received } = await startRecorder((response, count) => {
    const token = { access_token: `token-${count}`, expires_on: String(Math.floor(Date.now() / 1000) + seconds) };
    if (count <= failures) response.writeHead(500).end("{}");
    else response.end(JSON.stringify({ ...token, resource: "any", token_type: "Bearer" }));
  });
  const variables = { IDENTITY_ENDPOINT: `${origin}/token`, IDENTITY_HEADER: "secret", ...env };
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
  const host = createHost({ protocols: [] });
  onTestFinished(host.close);
  return { credential: host.credential, received };
}

test("managed identity is one call for each scope, however many ask", async () => {
  const { credential, received } = await start({ env: { AZURE_CLIENT_ID: "client 1" } });
  const tokens = await Promise.all([credential.getToken(SCOPE), credential.getToken([SCOPE])]);
  tokens.push(await credential.getToken(SCOPE), await credential.getToken("https://vault.azure.net/.default"));
  expect(tokens.map(({ token }) => token)).toEqual(["token-1", "token-1", "token-1", "token-2"]);
  expect(received[0].headers["x-identity-header"]).toBe("secret");
  expect(received.map(({ url }) => decodeURIComponent(url))).toEqual([
    "/token?api-version=2019-08-01&resource=https://ai.azure.com&client_id=client+1",
    "/token?api-version=2019-08-01&resource=https://vault.azure.net&client_id=client+1",
  ]);
});

test("a token that is about to expire is not given again", async () => {
  const { credential } = await start({ seconds: 200 });
  await credential.getToken(SCOPE);
  expect((await credential.getToken(SCOPE)).token).toBe("token-2");
});

test("a hosted agent asks for its token before any request", async () => {
  const { credential, received } = await start({ env: { FOUNDRY_HOSTING_ENVIRONMENT: "1" } });
  await expect.poll(() => received.length).toBe(1);
  expect((await credential.getToken(SCOPE)).token).toBe("token-1");
});

test("when the call fails, DefaultAzureCredential takes over", async () => {
  const { credential } = await start({ failures: 1, env: { AZURE_TOKEN_CREDENTIALS: "prod" } });
  expect((await credential.getToken(SCOPE)).token).toBe("token-2");
});

test.skipIf(process.platform === "win32")("another source that the variables choose is used instead", async () => {
  const answer = JSON.stringify({ accessToken: "from-az", expires_on: 4102444800 });
  const folder = folderWith({ az: `#!/bin/sh\necho '${answer}'\n` });
  chmodSync(join(folder, "az"), 0o755);
  const env = { AZURE_TOKEN_CREDENTIALS: "AzureCliCredential", PATH: folder + delimiter + process.env.PATH };
  const { credential, received } = await start({ env });
  expect((await credential.getToken(SCOPE)).token).toBe("from-az");
  expect(received).toEqual([]);
});
