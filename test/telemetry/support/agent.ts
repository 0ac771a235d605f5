import { inline, startProgram } from "../../support/process.ts";

export const TRACE_ID = "0af7651916cd43dd8448eb211c80319c";
export const PARENT_ID = "b7ad6b7169203331";
export const TRACEPARENT = `00-${TRACE_ID}-${PARENT_ID}-01`;

export const DEPLOYMENT = {
  FOUNDRY_AGENT_NAME: "deployed",
  FOUNDRY_AGENT_VERSION: "7",
  FOUNDRY_PROJECT_ARM_ID: "/subscriptions/s/projects/p",
  FOUNDRY_AGENT_SESSION_ID: "sandbox-1",
};

/** With these, nothing is sent by a timer: what arrives was flushed. */
export const NO_TIMERS = { OTEL_BSP_SCHEDULE_DELAY: "3600000", OTEL_BLRP_SCHEDULE_DELAY: "3600000" };

// A program that reaches for anything but loopback fails its test before a packet is sent.
const LOOPBACK_ONLY = `
  import { Socket } from "node:net";
  const { connect } = Socket.prototype;
  Socket.prototype.connect = function (...parameters) {
    const { host } = parameters.flat()[0];
    if (host === "127.0.0.1") return connect.apply(this, parameters);
    console.error("Left loopback for", host);
    process.exit(70);
  };`;

/** The source of a program that serves `protocols`. In it, `work()` makes a span with a log line inside. */
export function agentSource({ protocols, options = "", before = "", after = "" } = {}) {
  return `${LOOPBACK_ONLY}
    import { trace } from "@opentelemetry/api";
    import { createHost, getRequestContext } from "foundry-agent-host";
    import { invocations } from "foundry-agent-host/invocations";
    const tracer = trace.getTracer("agent");
    const work = (name = "work") =>
      tracer.startActiveSpan(name, (span) => {
        getRequestContext().log.info({ step: 1 }, "Working.");
        span.setAttribute("gen_ai.agent.name", "the framework's name").end();
        return "done";
      });
    const credential = { getToken: async (scopes) => ({ token: "token-for-" + scopes, expiresOnTimestamp: Date.now() + 3e6 }) };
    ${before}
    const protocols = [${protocols ?? "invocations({ invoke: () => Response.json(work()) })"}];
    const host = createHost({ protocols, credential, ${options} });
    await host.run();
    ${after}`;
}

/** Runs such a program under plain Node. */
export function startAgent(env, parts) {
  return startProgram(inline(agentSource(parts)), env);
}

export function post(url, body = {}, headers = {}) {
  return fetch(url, {
    method: "POST",
    headers: { "content-type": "application/json", traceparent: TRACEPARENT, ...headers },
    body: JSON.stringify(body),
  });
}

export async function invoke({ url }, headers) {
  return (await post(`${url}/invocations`, {}, headers)).text();
}
