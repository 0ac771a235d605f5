import { request } from "node:http";
import { pipeline } from "node:stream";
import { Hono } from "hono";
import { objectIn } from "../../host/fields.js";
import { readBody } from "../../host/http/body.js";
import { decodeText } from "../../host/http/body-text.js";
import type { Variables } from "../../manifest/variables.js";
import { BODY_BYTES } from "../guesses.js";
import { readLogs, readSpans } from "../journal/otlp.js";
import { PROJECT_PATH } from "../paths.js";
import type { Project } from "./platform.js";
import { ALREADY_SENT } from "./reply.js";
import type { NodeApp } from "./routes.js";

/** What sandboxes call: the project's services, and a collector of their traces and logs. */
export function sandboxRoutes({ services, journal }: Project): NodeApp {
  const app: NodeApp = new Hono();

  // The services have a port of their own, but a project has one endpoint.
  const paths = ["storage", "tasks", "toolboxes", "openai/v1"].map((service) => `${PROJECT_PATH}/${service}/*`);
  app.on("ALL", paths, ({ env: { incoming, outgoing } }) => {
    const { method, headers, url: path } = incoming;
    const passed = request(services.projectEndpoint, { method, headers, path }, (response) => {
      pipeline(response, outgoing.writeHead(response.statusCode as number, response.headers), () => {});
    });
    incoming.pipe(passed.on("error", () => outgoing.destroy()));
    // A model that is still thinking must learn that its caller has left.
    outgoing.on("close", () => outgoing.writableFinished || passed.destroy());
    return ALREADY_SENT;
  });

  app.post("/otlp/:agent/:sessionId/v1/:signal", async (context) => {
    const source = context.req.param();
    const body = await readBody(context.req, Number(context.req.header("content-length")), BODY_BYTES)
      .then((bytes) => objectIn(decodeText(bytes)))
      .catch(() => undefined);
    if (!body) return context.json({ message: "The emulator reads OTLP as uncompressed JSON only." }, 415);
    for (const { traceId, span } of readSpans(body)) journal.addSpan(source, traceId, span);
    for (const { traceId, log } of readLogs(body)) journal.addLog(source, traceId, log);
    return context.json({});
  });
  return app;
}

/** The variables that send a session's program to these routes. */
export function sandboxEndpoints(origin: string, agent: string, sessionId: string): Variables {
  const collector = `${origin}/otlp/${agent}/${sessionId}`;
  return {
    FOUNDRY_PROJECT_ENDPOINT: origin + PROJECT_PATH,
    OTEL_EXPORTER_OTLP_PROTOCOL: "http/json",
    OTEL_EXPORTER_OTLP_ENDPOINT: collector,
    OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: `${collector}/v1/traces`,
    OTEL_EXPORTER_OTLP_LOGS_ENDPOINT: `${collector}/v1/logs`,
    OTEL_METRICS_EXPORTER: "none",
  };
}
