import assert from "node:assert/strict";
import { join } from "node:path";
import { Connection, message, post, rpc } from "../connection.js";
import { inTurn, report, show, target } from "../figures.js";
import { withFolder, withServer, withServices } from "../processes.js";
import { CHECKOUT, generateProject, release } from "../release.js";

const TICKET = "I was charged twice for one invoice.";
const REQUESTS = {
  A2A: (headers) => rpc("SendMessage", message(TICKET), headers),
  Responses: (headers) => post("/responses", JSON.stringify({ input: TICKET }), headers),
};

export function firstAnswer() {
  return withFolder((folder) =>
    compare(generateProject(release(), join(folder, "old")), generateProject(CHECKOUT, join(folder, "new"))),
  );
}

async function compare(released, ours) {
  await withServices(async ({ env, headers, collector, azureMonitor, state }) => {
    await state({ latencyMs: 10 });
    const exporters = { OTLP: { OTEL_EXPORTER_OTLP_ENDPOINT: collector }, "Azure Monitor": azureMonitor };
    for (const [exporter, variables] of Object.entries(exporters)) {
      for (const [protocol, request] of Object.entries(REQUESTS)) {
        const [bare, before, now] = await inTurn(9, ["bare", released, ours], (server) => {
          // Each is the first call of a new conversation.
          const session = { FOUNDRY_AGENT_SESSION_ID: crypto.randomUUID() };
          const options = { env: { ...env, ...variables, ...session }, probe: false };
          return withServer(server, options, async ({ port, startedAt }) => {
            const connection = new Connection(port);
            const { status, body } = await connection.exchange(request(headers));
            const milliseconds = performance.now() - startedAt;
            connection.close();
            assert.ok(status === 200 && (server === "bare" || body.includes("billing")), body);
            return { milliseconds };
          });
        });
        const [was, is] = [before, now].map(({ milliseconds }) => milliseconds - bare.milliseconds);
        report(
          `${protocol}, ${exporter}: ${show(is)} ms, the release ${show(was)}, both less bare's ${show(bare.milliseconds)}`,
        );
        target(is <= was / 3, `${show(is / was)} of the release's time; the target is a third`);
      }
    }
  });
}
