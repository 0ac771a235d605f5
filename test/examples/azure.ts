// Stand-ins on loopback for the Azure services that the examples call.
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { startFoundryServices } from "foundry-agent-host/emulator";
import { onTestFinished } from "vitest";

/**
 * Starts a server that calls `answer(response, request)`, and an identity endpoint. `env` gives a process that is not
 * hosted its tokens from there. `requests` fills with `{ url, headers, body, closed }`.
 */
export async function startService(answer) {
  const requests = [];
  const server = createServer(async (incoming, response) => {
    const closed = once(response, "close");
    const body = await text(incoming);
    const request = { url: incoming.url, headers: incoming.headers, body: body && JSON.parse(body), closed };
    requests.push(request);
    answer(response, request);
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  const services = await startFoundryServices();
  onTestFinished(async () => {
    server.close().closeAllConnections();
    await services.close();
  });
  const { FOUNDRY_HOSTING_ENVIRONMENT, FOUNDRY_PROJECT_ENDPOINT, ...env } = services.env;
  const { token } = await services.credential.getToken([]);
  return { url: `http://127.0.0.1:${server.address().port}`, env, requests, foundryToken: token };
}

/** The same, as the project that has the model. */
export async function startModel(answer) {
  const service = await startService(answer);
  const project = { FOUNDRY_PROJECT_ENDPOINT: `${service.url}/api/projects/test`, MODEL_DEPLOYMENT: "test-model" };
  return { ...service, env: { ...service.env, ...project } };
}

export function sendJson(response, body, status = 200) {
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
}
