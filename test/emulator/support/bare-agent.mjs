// Keeps the container contract with node:http alone, and reports what it was sent. `?do=` makes it misbehave.
import { spawn } from "node:child_process";
import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { homedir } from "node:os";
import { join } from "node:path";

const visits = join(homedir(), "visits");
const streams = new Set();
if (process.env.ON_SIGTERM === "ignore") process.on("SIGTERM", () => console.log("ignored SIGTERM"));

const card = {
  name: "bare",
  description: "Reports what it was sent.",
  version: "2.0",
  provider: { organization: "Example", url: "https://example.com" },
  securitySchemes: { key: {} },
  signatures: [{ signature: "x" }],
  supportedInterfaces: [{ url: "http://internal.invalid/a2a", protocolBinding: "GRPC", protocolVersion: "1.0" }],
  capabilities: { streaming: true, pushNotifications: true, extendedAgentCard: true },
  skills: [{ id: "report", name: "Report", description: "Anything in, JSON out.", tags: [], securityRequirements: [] }],
};

const actions = {
  crash() {
    console.error("The disk is on fire.");
    process.exit(3);
  },
  stream(response) {
    streams.add(response);
    response.on("close", () => console.log(response.writableEnded ? "stream ended" : "caller left"));
    response.writeHead(200, { "content-type": "text/event-stream" }).write("data: 1\n\n");
  },
  finish(response) {
    for (const stream of streams) stream.end("data: 2\n\n");
    response.end("{}");
  },
  hang(response) {
    console.log("hanging");
    response.on("close", () => console.log("caller left"));
  },
  spawn(response) {
    const script = "process.on('SIGTERM', () => {}); setInterval(() => {}, 1000)";
    response.end(JSON.stringify({ pid: process.pid, child: spawn(process.execPath, ["-e", script]).pid }));
  },
  flood(response) {
    for (let line = 0; line < 2000; line++) console.log(`line ${line} ${"x".repeat(200)}`);
    console.log("y".repeat(1_000_000));
    console.log("flooded");
    response.end("z".repeat(1_000_000));
  },
  write(response) {
    for (const name of ["notes.json", "agent.log", "generated.js"]) writeFileSync(name, `// ${Math.random()}`);
    setTimeout(() => response.end("{}"), 300);
  },
  save(response) {
    writeFileSync(`saved-${Math.random()}.json`, "{}");
    setTimeout(() => response.end("{}"), 5);
  },
  mirror: (response, body) => response.writeHead(418, { "content-type": "image/png", "set-cookie": "a=b" }).end(body),
};

createServer(async (request, response) => {
  const { pathname, searchParams } = new URL(request.url, "http://container");
  if (pathname === "/readiness") return response.writeHead(Number(process.env.READINESS ?? 200)).end();
  if (pathname.endsWith("agent-card.json")) return response.end(JSON.stringify(card));
  const bytes = Buffer.concat(await request.toArray());
  if (bytes.includes('"input":"hang"')) return actions.hang(response);
  if (searchParams.has("do")) return actions[searchParams.get("do")](response, bytes);

  appendFileSync(visits, ".");
  const { method, url, headers } = request;
  const body = bytes.toString();
  const seen = { method, url, headers, body, pid: process.pid, visits: readFileSync(visits).length, env: process.env };
  const output = [{ type: "message", content: [{ type: "output_text", text: JSON.stringify(seen) }] }];
  response.setHeader("content-type", "application/json");
  response.end(JSON.stringify({ ...seen, status: "completed", output }));
}).listen(process.env.WRONG_PORT ? 0 : process.env.PORT, "127.0.0.1");
