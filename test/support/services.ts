import { startFoundryServices } from "foundry-agent-host/emulator";
import { onTestFinished, vi } from "vitest";
import { startHost, testCredential } from "./host.ts";

/** Whether a request to storage creates an item, as each page of a run's log does. */
export const isPage = ({ method, path }) => method === "POST" && path.endsWith("/items");

/**
 * Starts the emulated Foundry services, and closes them after the test. From here on the test's environment is a
 * hosted one, for hosts in this process and for child processes. `as(user)` gives the gateway's identity headers.
 */
export async function startServices(options = {}) {
  const services = await startFoundryServices({ tokens: [(await testCredential.getToken()).token], ...options });
  onTestFinished(() => services.close());
  const env = { ...services.env, FOUNDRY_AGENT_NAME: "test-agent" };
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
  const as = (user) => ({ "x-agent-user-id": user, "x-agent-foundry-call-id": services.callIdFor(user) });

  /** Calls the storage service directly, as `user` if one is given. `path` follows `/storage/`. */
  async function request(method, path, { user, body, headers } = {}) {
    const { token } = await services.credential.getToken([]);
    const url = `${services.projectEndpoint}/storage/${path}${path.includes("?") ? "&" : "?"}api-version=v1`;
    const response = await fetch(url, {
      method,
      headers: { authorization: `Bearer ${token}`, ...(user && as(user)), ...headers },
      body: body && JSON.stringify(body),
    });
    return { status: response.status, headers: response.headers, body: await response.json() };
  }
  return { ...services, env, as, request };
}

/** Starts a host whose `inRequest(headers, work)` runs `work` while it serves a request with those headers. */
export async function startRequestRunner(options = {}) {
  const started = await startHost(options);
  const waiting = new Map();
  started.host.app.get("/run/:id", async (context) => {
    await waiting.get(context.req.param("id"))();
    return context.json({});
  });
  function inRequest(headers, work) {
    const id = String(waiting.size);
    return new Promise((resolve, reject) => {
      waiting.set(id, () => (async () => work())().then(resolve, reject));
      started.host.fetch(new Request(`${started.url}/run/${id}`, { headers })).then((reply) => reply.text(), reject);
    });
  }
  return { ...started, inRequest };
}
