// Has a built release store turns, and writes what it stored to fixtures/VERSION-PROGRAM-PLACE.json.
// Usage: node test/upgrade/write-fixtures.mjs PATH_OF_THE_RELEASE
// Users have such data, so never write a release's fixtures again. A new release adds its own.
import { fork } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join, relative, resolve } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath, pathToFileURL } from "node:url";
import { callerOf } from "./caller.mjs";
import { programs } from "./programs.mjs";

// A task's timestamp is encoded, so tests cannot move it. Three years back, it is in the past on any machine.
const BACK = 3 * 365 * 86_400_000;
const RealDate = Date;
globalThis.Date = class extends RealDate {
  constructor(...given) {
    super(...(given.length > 0 ? given : [Date.now()]));
  }
  static now = () => RealDate.now() - BACK;
};

const [release, programToServe] = process.argv.slice(2);
const { version, exports: entries } = JSON.parse(await readFile(join(release, "package.json"), "utf8"));
const load = (entry) => import(pathToFileURL(resolve(release, entries[entry])));

/** Each gives the last replies of its conversations, by way to converse and then by name. */
const scripts = {
  async agent(caller) {
    const replies = { sandbox: { paused: await caller.sandbox("deploy") } };
    for (const way of ["a2a", "chain", "conversation", "session"]) {
      const say = caller[way];
      replies[way] = {
        ...(await finishedTurns(say)),
        paused: await say("deploy", { after: await say("before") }),
        pausedWithFile: await say("deploy", { file: true }),
        pausedAgain: await say("yes", { after: await say("deploy twice") }),
        asked: await say("deploy"),
      };
      replies[way].answered = await say("yes", { after: replies[way].asked });
    }
    for (const way of ["a2a", "chain"]) replies[way].running = await caller[way]("hang", { background: true });
    return replies;
  },

  async native({ a2a, chain, conversation }) {
    const hang = (say) => say("hang", { background: true });
    return {
      a2a: { finished: await a2a("one"), paused: await a2a("deploy"), running: await hang(a2a) },
      chain: { ...(await finishedTurns(chain)), running: await hang(chain) },
      conversation: await finishedTurns(conversation),
    };
  },
};

async function finishedTurns(say) {
  const first = await say("one");
  const failed = await say("fail", { after: first });
  return { first, failed, finished: await say("twö 🙂", { after: failed }) };
}

/** Passes requests on to the storage service. `writes` fills with the fewest requests that rebuild what it holds. */
async function recordWrites(projectEndpoint) {
  const writes = new Map();
  function record(method, path, body) {
    const [, items, key] = path.match(/^(state_stores\/.+\/items)(?:\/(.+))?$/) ?? [];
    if (items) {
      const itemPath = `${items}/${key ?? Buffer.from(body.key).toString("base64url")}`;
      if (method === "DELETE") writes.delete(itemPath);
      else writes.set(itemPath, { method: "PUT", path: itemPath, body: { value: body.value, tags: body.tags } });
    } else if (path === "state_stores") writes.set(body.name, { method, path, body });
    else if (path === "responses") writes.set(`responses/${body.response.id}`, { method, path, body });
    else if (path.startsWith("responses/")) writes.get(path).body.response = body;
  }
  const server = createServer(async (request, response) => {
    const { method, headers } = request;
    const body = (await text(request)) || undefined;
    const url = new URL(request.url, projectEndpoint);
    const reply = await fetch(url, { method, headers, body });
    if (reply.ok && method !== "GET") record(method, url.pathname.split("/storage/")[1], body && JSON.parse(body));
    response.writeHead(reply.status, Object.fromEntries(reply.headers)).end(await reply.text());
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  const endpoint = Object.assign(new URL(projectEndpoint), { port: server.address().port }).href;
  return { writes, endpoint };
}

async function filesIn(root) {
  const found = await readdir(root, { recursive: true, withFileTypes: true });
  const paths = found.filter((entry) => entry.isFile()).map((entry) => join(entry.parentPath, entry.name));
  return Promise.all(paths.map(async (path) => ({ path: relative(root, path), text: await readFile(path, "utf8") })));
}

async function writeFixture(program, place) {
  const root = await mkdtemp(join(tmpdir(), "fixtures-"));
  const services = place === "hosted" ? await (await load("./emulator")).startFoundryServices() : undefined;
  const recording = services && (await recordWrites(services.projectEndpoint));
  const env = {
    ...(services && { ...services.env, FOUNDRY_PROJECT_ENDPOINT: recording.endpoint }),
    FOUNDRY_AGENT_NAME: "test-agent",
    FOUNDRY_AGENT_SESSION_ID: "sandbox-session",
    AGENTSERVER_STATE_ROOT: root,
    LOG_LEVEL: "silent",
  };
  const child = fork(fileURLToPath(import.meta.url), [release, program], { env });
  const [url] = await once(child, "message");
  const identity = {
    "x-agent-user-id": "ann",
    ...(services && { "x-agent-foundry-call-id": services.callIdFor("ann") }),
  };
  const replies = await scripts[program](callerOf(url, identity));
  // The last writes follow the replies. Then the process dies with work running.
  await sleep(1000);
  child.kill("SIGKILL");
  await once(child, "exit");

  const lists = {
    replies: Object.entries(replies).flatMap(([way, named]) =>
      Object.entries(named).map(([name, reply]) => ({ way, name, ...reply })),
    ),
    files: await filesIn(root),
    writes: [...(recording?.writes.values() ?? [])],
  };
  const lines = Object.entries(lists).map(
    ([name, list]) => `"${name}": [\n${list.map((entry) => JSON.stringify(entry)).join(",\n")}\n]`,
  );
  const target = new URL(`fixtures/${version}-${program}-${place}.json`, import.meta.url);
  await writeFile(target, `{\n"writtenAt": ${Date.now()},\n${lines.join(",\n")}\n}\n`);
  await services?.close();
  await rm(root, { recursive: true });
}

if (programToServe) {
  const library = Object.assign({}, ...(await Promise.all([".", "./a2a", "./invocations", "./responses"].map(load))));
  const host = library.createHost({ protocols: programs[programToServe](library), hostname: "127.0.0.1", port: 0 });
  process.once("disconnect", () => process.exit());
  process.send((await host.listen()).url);
} else {
  for (const program of Object.keys(programs)) {
    for (const place of ["local", "hosted"]) await writeFixture(program, place);
  }
}
