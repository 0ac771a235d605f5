import { resolve } from "node:path";
import { expect, test } from "vitest";
import { startServices } from "../support/services.ts";
import { agentHost } from "./command.ts";
import { cardFor, startServer } from "./servers.ts";

const TOKEN = "a-long-secret-token";
const ANSWER = { result: { message: { parts: [{ text: "Hello" }] } } };
const OFFLINE = { node: ["--import", resolve("test/cli/fixtures/record-fetch.mjs")] };
const tokensSeenBy = ({ seen }) => seen.map(({ headers }) => headers.authorization);

test.each([
  ["https://account.services.ai.azure.com", "with"],
  ["http://account.services.ai.azure.com", "without"],
  ["https://account.services.ai.azure.com.example", "without"],
  ["https://account-services.ai.azure.com", "without"],
])("%s is called %s an Entra token", async (origin, which) => {
  // The default credential now asks these services, on loopback.
  await startServices();
  const { stderr } = await agentHost(["call", `${origin}/api/projects/p/agents/a`, "Hi"], OFFLINE);
  expect(stderr).toContain(`sent to ${origin} ${which} a token`);
});

test.each([
  ["call", "http://agent.example", TOKEN],
  ["doctor", "http://localhost.example/api/projects/p/agents/a", TOKEN],
  ["call", "https://agent.example", `${TOKEN}\nmore`],
  ["call", `https://ann:${TOKEN}@agent.example`, ""],
])("%s %s is refused before any request", async (command, url, token) => {
  const { code, stderr } = await agentHost([command, url, "--token", token], { ...OFFLINE, input: "Hi" });
  expect(code).toBe(2);
  expect(stderr).not.toMatch(new RegExp(`sent to|${TOKEN}`));
});

test("the token goes with the card request, and not to an origin that the card names", async () => {
  const other = await startServer(() => [200, ANSWER]);
  const own = await startServer(() => [200, cardFor(other.url)]);
  expect((await agentHost(["call", own.url, "Hi", "--token", `Bearer ${TOKEN}\r\n`])).stdout).toBe("Hello\n");
  expect([tokensSeenBy(own), tokensSeenBy(other)]).toEqual([[`Bearer ${TOKEN}`], [undefined]]);
});

test("a redirect to another origin loses the token, and the failure says so", async () => {
  const other = await startServer(() => [401]);
  const own = await startServer(({ method }) =>
    method === "GET" ? [200, cardFor("/a2a")] : [307, "", { location: other.url }],
  );
  const { stderr } = await agentHost(["call", own.url, "Hi", "--token", TOKEN]);
  expect(tokensSeenBy(other)).toEqual([undefined]);
  expect(stderr).toContain(`A token goes only to ${own.url}`);
});

test.each(["call", "doctor"])("%s does not print a token that the server quotes", async (command) => {
  const { url } = await startServer(({ headers }) => [401, { error: { message: `Bad ${headers.authorization}` } }]);
  const { stdout, stderr } = await agentHost([command, `${url}/api/projects/p/agents/a`, "--token", TOKEN], {
    input: "Hi",
  });
  expect(stdout + stderr).toContain("Bad Bearer [token]");
});

test.each([
  ["reviewer", "Hello, reviewer"],
  ["x".repeat(65), "Hello, [token]"],
])("with the token %s, an answer that quotes it reads %s", async (token, expected) => {
  const { url } = await startServer(() => [200, `Hello, ${token}`]);
  expect((await agentHost(["call", `${url}/invocations`, "Hi", "--token", token])).stdout).toBe(`${expected}\n`);
});
