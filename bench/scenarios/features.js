import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { RPC_HEADERS, rpcBody } from "../connection.js";
import { inTurn, report, show, target } from "../figures.js";
import { serverPath, withFolder, withServer } from "../processes.js";
import { CHECKOUT } from "../release.js";

/**
 * `send` makes the request for a message of a conversation, and `poll` the one that reads the run of a reply. `last` is
 * the reply whose question a message answers, and `files` are CSV files as base64.
 */
const PROTOCOLS = {
  A2A: {
    send(text, { conversation: contextId, key: messageId = randomUUID(), last, files, background }) {
      const parts = [{ text }, ...files.map((raw) => ({ raw, mediaType: "text/csv" }))];
      const message = { messageId, contextId, taskId: last?.result.task.id, role: "ROLE_USER", parts };
      return [
        "/a2a",
        rpcBody("SendMessage", { message, configuration: { returnImmediately: background } }),
        RPC_HEADERS,
      ];
    },
    poll: ({ result }) => ["/a2a", rpcBody("GetTask", { id: result.task.id }), RPC_HEADERS],
  },
  Responses: {
    send(text, { conversation, key, files, background }) {
      const sent = files.map((data) => ({ type: "input_file", file_data: `data:text/csv;base64,${data}` }));
      const input = [{ role: "user", content: [{ type: "input_text", text }, ...sent] }];
      return ["/responses", JSON.stringify({ input, conversation, background }), key && { "idempotency-key": key }];
    },
    poll: ({ id }) => [`/responses/${id}`],
  },
  Invocations: {
    send(text, { conversation, key, files, background }) {
      const form = new FormData();
      form.append("input", text);
      for (const data of files) form.append("file", new Blob([Buffer.from(data, "base64")], { type: "text/csv" }));
      const headers = { "x-client-background": `${background}`, ...(key && { "idempotency-key": key }) };
      return [`/invocations?agent_session_id=${conversation}`, files.length > 0 ? form : text, headers];
    },
    poll: ({ id }) => [`/invocations/${id}`],
  },
};

async function request(port, [path, body, headers]) {
  return (await fetch(`http://127.0.0.1:${port}${path}`, { method: body ? "POST" : "GET", body, headers })).text();
}

/** Gives a function that sends the messages of one conversation. It checks the count, if it is given one. */
function chat(protocol, conversation = randomUUID()) {
  async function send(port, text, { counted, files = [], background = false, ...more } = {}) {
    const reply = await request(port, PROTOCOLS[protocol].send(text, { conversation, files, background, ...more }));
    if (counted !== undefined) assert.ok(reply.includes(`counted ${counted}.`), reply.slice(0, 1000));
    return JSON.parse(reply);
  }
  return Object.assign(send, { poll: (port, reply) => request(port, PROTOCOLS[protocol].poll(reply)) });
}

async function timed(work) {
  const startedAt = performance.now();
  await work();
  return { ms: performance.now() - startedAt };
}

const FILE = Buffer.alloc(50_000, "a,b\n").toString("base64");

const oneTurn = (feature) => (send, size, port) => timed(() => send(port, `${feature} ${size}`, { counted: size }));

/** The small size of each job, and how it is timed. `other` is the port of a second host on the same files. */
const JOBS = {
  "turns of history": [
    10,
    async (send, size, port) => {
      for (let turn = 0; turn < size; turn++) await send(port, "nothing 0");
      return oneTurn("history")(send, size, port);
    },
  ],
  steps: [20, oneTurn("steps")],
  "steps read by another process": [
    20,
    async (send, size, port, other) => {
      const retry = { counted: size, key: randomUUID() };
      await send(port, `steps ${size}`, retry);
      return timed(() => send(other, `steps ${size}`, retry));
    },
  ],
  questions: [
    5,
    (send, size, port) =>
      timed(async () => {
        let last = await send(port, `questions ${size}`);
        for (let asked = 1; asked <= size; asked++) {
          last = await send(port, `yes ${asked}`, { last, counted: asked === size ? size : undefined });
        }
      }),
  ],
  "tool calls": [500, oneTurn("tools")],
  "files of 50 kB": [10, oneTurn("files")],
  "files of 50 kB sent to the agent": [
    10,
    (send, size, port) => timed(() => send(port, "uploads 0", { counted: size, files: Array(size).fill(FILE) })),
  ],
  "steps of a running run, polled 20 times by another process": [
    20,
    async (send, size, port, other) => {
      const started = await send(port, `waiting ${size}`, { background: true });
      const poll = () => send.poll(other, started);
      while (!(await poll()).includes("waits")) await sleep(20);
      return timed(async () => {
        for (let polls = 0; polls < 20; polls++) assert.match(await poll(), /waits/);
      });
    },
  ],
};

function reportGrowth(job, size, small, large) {
  const figures = `${show(size)} ${job} in ${show(small.ms)} ms, ten times as many in ${show(large.ms)} ms`;
  target(large.ms <= 15 * small.ms, `${figures}: ${show(large.ms / small.ms)} times (at most 15)`);
}

export async function features() {
  await withServer("features", {}, ({ port, folder }) =>
    withServer("features", { env: { AGENTSERVER_STATE_ROOT: folder } }, async (other) => {
      for (const protocol of Object.keys(PROTOCOLS)) {
        report(protocol);
        for (const [job, [size, measure]] of Object.entries(JOBS)) {
          // A conversation on Invocations has no history.
          if (protocol === "Invocations" && job.includes("history")) continue;
          const times = await inTurn(3, [size, size * 10], (each) => measure(chat(protocol), each, port, other.port));
          reportGrowth(job, size, ...times);
        }
      }
    }),
  );
}

export async function adapters() {
  for (const FRAMEWORK of ["AI SDK", "OpenAI Agents", "LangGraph"]) {
    await withServer("frameworks", { env: { FRAMEWORK, BARE: "yes" } }, (bare) =>
      withServer("frameworks", { env: { FRAMEWORK } }, async ({ port }) => {
        const ways = [["Invocations", bare.port], ...Object.keys(PROTOCOLS).map((protocol) => [protocol, port])];
        const turn = (counted, [protocol, to]) => timed(() => chat(protocol)(to, `calls ${counted}`, { counted }));
        for (const way of ways.slice(0, 2)) await turn(30, way);
        for (const calls of [3, 30]) {
          const [alone, ...hosted] = await inTurn(3, ways, (way) => turn(calls, way));
          const times = hosted.map(({ ms }, index) => `${ways[index + 1][0]} ${show(ms)}`).join(", ");
          report(`${FRAMEWORK}, ${calls} tool calls: alone ${show(alone.ms)} ms; ${times}`);
        }
      }),
    );
  }
}

/** From the start of `dev` to an answer through its gateway, in a project of so many source files. */
function devStart(files) {
  return withFolder((cwd) => {
    for (let number = 0; number < files; number++) {
      mkdirSync(join(cwd, `src/${number % (files / 20)}`), { recursive: true });
      writeFileSync(join(cwd, `src/${number % (files / 20)}/${number}.js`), "");
    }
    const args = (port) => ["dev", "--port", port, "--", process.execPath, serverPath("agent")];
    const options = { cwd, args, probe: false, readiness: "/", signal: "SIGTERM" };
    return withServer(join(CHECKOUT, "dist/cli/main.js"), options, async ({ port, startedAt }) => {
      const url = `http://127.0.0.1:${port}/api/projects/local/agents/agent/endpoint/protocols/invocations?api-version=v1`;
      const reply = await fetch(url, { method: "POST", body: "hello", headers: { authorization: "Bearer bench" } });
      assert.equal(await reply.text(), '"Echo hello"');
      return { ms: performance.now() - startedAt };
    });
  });
}

export async function dev() {
  reportGrowth("source files", 200, ...(await inTurn(3, [200, 2000], devStart)));
}
