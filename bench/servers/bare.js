// The most that Node can do: it reads the request and sends a reply of the same size, and does no A2A.
import { createServer } from "node:http";

const [id, contextId] = [crypto.randomUUID(), crypto.randomUUID()];
const status = { state: "TASK_STATE_COMPLETED", timestamp: new Date().toISOString() };
const artifacts = [{ artifactId: "out", parts: [{ text: "@" }] }];
const history = [{ messageId: "m", contextId, taskId: id, role: "ROLE_USER", parts: [{ text: "@" }] }];
const pieces = JSON.stringify({
  jsonrpc: "2.0",
  id: 1,
  result: { task: { id, contextId, status, artifacts, history } },
}).split("@");

createServer((request, response) => {
  let body = "";
  request.on("data", (chunk) => {
    body += chunk;
  });
  request.on("end", () => {
    response.setHeader("content-type", "application/json");
    if (request.url === "/invocations") response.end(JSON.stringify(`Echo ${body}`));
    else response.end(pieces.join(/"text":"(.*?)"/.exec(body)?.[1]));
  });
}).listen(Number(process.env.PORT), "127.0.0.1");
