import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { expect, onTestFinished } from "vitest";
import { loopbackCertificate } from "./certificate.ts";
import { decodeProtobuf } from "./otlp-protobuf.ts";

/** Serves `answer(request, body)` on a free loopback port until the test ends. It returns the status and the JSON. */
export async function serveJson(answer, server = createServer()) {
  server.on("request", async (request, response) => {
    const body = await buffer(request).catch(() => undefined);
    if (!body) return;
    const [status, value] = await answer(request, body);
    response.writeHead(status, { "content-type": "application/json" }).end(value && JSON.stringify(value));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return `127.0.0.1:${server.address().port}`;
}

/** Waits for the first item that `matches`. */
export async function arrival(items, matches) {
  await expect.poll(() => items.some(matches)).toBe(true);
  return items.find(matches);
}

const plain = (value = {}) => (value.arrayValue ? value.arrayValue.values.map(plain) : Object.values(value)[0]);
const flat = (attributes = []) => Object.fromEntries(attributes.map(({ key, value }) => [key, plain(value)]));

function itemsOf(message, kind, list) {
  return (message[`resource${kind}`] ?? []).flatMap((group) =>
    group[`scope${kind}`].flatMap(({ scope, [list]: items = [] }) =>
      items.map((item) => ({
        ...item,
        scope: scope.name,
        resource: flat(group.resource.attributes),
        attributes: flat(item.attributes),
      })),
    ),
  );
}

/** An OTLP collector. While `collector.hold` is a promise, it answers nothing. */
export async function startCollector(protocol = "http/json") {
  const collector = { spans: [], logs: [], points: [], requests: [], hold: undefined };
  const address = await serveJson(async ({ url, headers }, body) => {
    collector.requests.push({ url, headers, text: body.toString() });
    const message = headers["content-type"] === "application/json" ? JSON.parse(body) : decodeProtobuf(url, body);
    collector.spans.push(...itemsOf(message, "Spans", "spans"));
    collector.logs.push(...itemsOf(message, "Logs", "logRecords").map((log) => ({ ...log, body: plain(log.body) })));
    for (const { name, sum, histogram } of itemsOf(message, "Metrics", "metrics")) {
      for (const { attributes, asInt, asDouble, count } of (sum ?? histogram).dataPoints) {
        collector.points.push({ name, value: Number(asInt ?? asDouble ?? count), ...flat(attributes) });
      }
    }
    await collector.hold;
    return [200];
  });
  return Object.assign(collector, {
    env: { OTEL_EXPORTER_OTLP_ENDPOINT: `http://${address}`, OTEL_EXPORTER_OTLP_PROTOCOL: protocol },
    span: (name) => arrival(collector.spans, (span) => span.name === name),
    log: (body) => arrival(collector.logs, (log) => log.body === body),
    point: (name, value) => arrival(collector.points, (point) => point.name === name && point.value === value),
    /** Every byte that arrived. */
    text: () => collector.requests.map(({ text }) => text).join(""),
  });
}

export const INSTRUMENTATION_KEY = "00000000-1111-2222-3333-444444444444";
const tls = loopbackCertificate();

/** Azure Monitor's ingestion endpoint. */
export async function startIngestion(status = 200) {
  const items = [];
  const requests = [];
  const address = await serveJson(({ url, headers }, body) => {
    const envelopes = JSON.parse(body);
    requests.push({ url, headers, text: body.toString() });
    items.push(...envelopes.map(({ iKey, tags, data }) => ({ iKey, tags, baseType: data.baseType, ...data.baseData })));
    return [status, { itemsReceived: envelopes.length, itemsAccepted: envelopes.length, errors: [] }];
  }, createTlsServer(tls));
  const authority = join(process.env.AGENTSERVER_STATE_ROOT, "collector.pem");
  writeFileSync(authority, tls.cert);
  const connectionString = `InstrumentationKey=${INSTRUMENTATION_KEY};IngestionEndpoint=https://${address}/`;
  return {
    items,
    requests,
    env: { APPLICATIONINSIGHTS_CONNECTION_STRING: connectionString, NODE_EXTRA_CA_CERTS: authority },
    item: (name) => arrival(items, (item) => [item.name, item.message, item.metrics?.[0].name].includes(name)),
  };
}
