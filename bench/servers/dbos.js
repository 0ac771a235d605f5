// The agent of steps.js as a DBOS workflow, behind the least that answers an invocation.
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { DBOS } from "@dbos-inc/dbos-sdk";

const workflow = DBOS.registerWorkflow(
  async (count) => {
    let sum = 0;
    for (let number = 1; number <= count; number++) {
      sum += await DBOS.runStep(async () => number, { name: `step ${number}` });
    }
    return `sum ${sum}`;
  },
  { name: "steps" },
);
DBOS.setConfig({
  name: "bench",
  systemDatabaseUrl: process.env.AGENTSERVER_STORAGE_URL,
  runAdminServer: false,
  enableOTLP: false,
  tracingEnabled: false,
});
await DBOS.launch();

createServer(async (request, response) => {
  const [, count] = (await text(request)).split(" ");
  response.end(request.method === "POST" ? await workflow(Number(count)) : "");
}).listen(Number(process.env.PORT), "127.0.0.1");
