// These need a server: npm run test:postgres. The contract suite in test/storage runs on it too.
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { a2a } from "foundry-agent-host/a2a";
import { responses } from "foundry-agent-host/responses";
import { StateStore } from "foundry-agent-host/storage";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { keysOf, onPostgres } from "../storage/backends.ts";
import { echo, scripted, testCard, wireClient } from "../support/a2a.ts";
import { startHost } from "../support/host.ts";
import { inline, spawnNode } from "../support/process.ts";
import { startServices } from "../support/services.ts";
import { useDatabase } from "./database.ts";

const range = (length) => Array.from({ length }, (_, n) => n);

function spawnWithStore(source) {
  return spawnNode(
    inline(`import { StateStore } from "foundry-agent-host/storage"; const store = new StateStore("notes"); ${source}`),
  );
}

/** Puts a TCP relay between the stores and the server. It counts the statements, and can lose a reply or go down. */
async function startRelay(url) {
  const sockets = new Set();
  const relay = { statements: 0, onReply: undefined };
  const server = createServer((client) => {
    const upstream = connect(Number(url.port), url.hostname);
    for (const socket of [client, upstream]) {
      sockets.add(socket.setNoDelay());
      socket.on("error", () => {}).on("close", () => [client.destroy(), upstream.destroy()]);
    }
    client.pipe(upstream);
    upstream.on("data", async (bytes) => {
      const isReadyForQuery = bytes.includes("Z\0\0\0\x05I");
      if (isReadyForQuery) relay.statements++;
      const { onReply } = relay;
      if (!onReply || !isReadyForQuery) return client.write(bytes);
      relay.onReply = undefined;
      await onReply();
      client.destroy();
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const relayed = Object.assign(new URL(url), { port: server.address().port });
  vi.stubEnv("AGENTSERVER_STORAGE_URL", relayed.href);
  function down() {
    server.close();
    for (const socket of sockets) socket.destroy();
  }
  onTestFinished(down);
  return Object.assign(relay, { down, up: () => server.listen(Number(relayed.port), "127.0.0.1") });
}

describe.skipIf(!process.env.TEST_POSTGRES_URL)("StateStore on PostgreSQL", () => {
  test("hosts that start together make the tables, lose no update, share no key and then exit", async () => {
    await useDatabase();
    const hosts = range(3).map((host) =>
      spawnWithStore(`
        await new Promise((resolve) => process.stdin.on("end", resolve).resume() && console.log("ready"));
        const lost = (code) => (error) => { if (error.code !== code) throw error; };
        await store.create("count", { n: 0 }).catch(lost("conflict"));
        const keys = Array.from({ length: 300 }, (_, n) => "k" + (${host} % 2 ? n : 299 - n));
        const won = await Promise.all(keys.map((key) => store.create(key, {}).catch(lost("conflict"))));
        for (let done = 0; done < 30; ) {
          const { value, etag } = await store.get("count");
          if (await store.put("count", { n: value.n + 1 }, { ifMatch: etag }).catch(lost("precondition_failed"))) done++;
        }
        console.log(won.filter(Boolean).length);`),
    );
    for (const { output } of hosts) await expect.poll(output).toBe("ready\n");
    for (const { child } of hosts) child.stdin.end();
    expect(await Promise.all(hosts.map(({ exited }) => exited))).toEqual([0, 0, 0]);
    expect(hosts.reduce((sum, { output }) => sum + Number(output().split("\n")[1]), 0)).toBe(300);
    expect((await new StateStore("notes").get("count")).value).toEqual({ n: 90 });
  });

  test("an operation is one round trip, and creates at the same time share one", async () => {
    const { url, as } = await onPostgres();
    const relay = await startRelay(url);
    const store = new StateStore("notes");
    await store.create("k3", {});
    relay.statements = 0;
    await store.put("k", {});
    await new StateStore("notes").get("k");
    expect(relay.statements).toBe(2);
    const outcomes = await Promise.allSettled(range(32).map((n) => store.create(`k${n}`, { n })));
    expect(relay.statements).toBe(3);
    expect(outcomes.map(({ value, reason }) => value?.key ?? reason.code)).toEqual(
      range(32).map((n) => (n === 3 ? "conflict" : `k${n}`)),
    );
    await Promise.all(["ada", "bob"].map((user) => as(user, () => store.create("k", { user }))));
    for (const user of ["ada", "bob"]) expect((await as(user, () => store.get("k"))).value).toEqual({ user });
  });

  test("a write whose reply is lost counts as done, unless the item has changed again", async () => {
    const { url } = await useDatabase();
    const direct = new StateStore("notes");
    const relay = await startRelay(url);
    const store = new StateStore("notes");
    await store.put("taken", {});
    /** Applies `change`, lets `meanwhile` happen, and then cuts the connection in place of the reply. */
    const losingReply = (change, meanwhile = () => {}) => {
      relay.onReply = meanwhile;
      return change().catch(({ code }) => code);
    };

    const first = await losingReply(() => store.create("k", { n: 1 }));
    const second = await losingReply(() => store.put("k", { n: 2 }, { ifMatch: first.etag }));
    expect(await direct.get("k")).toMatchObject({ etag: second.etag, value: { n: 2 } });
    expect(await losingReply(() => store.put("k", {}, { ifMatch: first.etag }))).toBe("precondition_failed");
    expect(await losingReply(() => store.delete("k", { ifMatch: second.etag }))).toBeUndefined();
    expect(await direct.get("k")).toBeUndefined();

    await direct.create("theirs", {});
    expect(await losingReply(() => store.create("theirs", {}))).toBe("conflict");
    const overwrite = () => direct.put("j", {});
    expect(await losingReply(() => store.create("j", {}), overwrite)).toBe("outcome_unknown");
  });

  test("it goes on after its connections were ended, and after the server was away", async () => {
    const { url, disconnect } = await useDatabase();
    const relay = await startRelay(url);
    const store = new StateStore("notes");
    await store.put("a", {});
    await disconnect();
    await store.create("b", {});
    relay.down();
    await Promise.all([store.create("c", {}), sleep(200).then(relay.up)]);
    expect(keysOf(await store.listAll())).toEqual(["c", "b", "a"]);
    relay.down();
    await expect(store.get("a")).rejects.toMatchObject({ code: "unavailable", transient: true });
  });

  test("dropped tables read as empty, and the next write makes them again", async () => {
    const { sql } = await useDatabase();
    const store = new StateStore("notes");
    await store.put("a", {});
    await sql("DROP TABLE agent_host_items, agent_host_stores");
    expect(await store.get("a")).toBeUndefined();
    await store.create("b", {});
    expect(keysOf(await store.listAll())).toEqual(["b"]);
  });

  test("expired rows are removed, also those of other users and stores", async () => {
    const { sql, as, advance } = await onPostgres();
    const brief = new StateStore("brief", { itemTtlSeconds: 1 });
    const other = new StateStore("other", { itemTtlSeconds: 50 });
    await as("gone", () => Promise.all(range(1100).map((n) => other.create(`k${n}`, {}))));
    await Promise.all([brief.put("old", {}), new StateStore("lasting").put("kept", {})]);
    await advance(100);
    const rows = () => brief.get("old").then(() => sql("SELECT key FROM agent_host_items"));
    await expect.poll(rows).toEqual([{ key: "kept" }]);
  });

  test("a wrong password or database is named, and the password is not shown", async () => {
    const { url } = await useDatabase();
    for (const [change, code, message] of [
      [{ password: "hunter2" }, "denied", /password authentication failed.*AGENTSERVER_STORAGE_URL/],
      [{ pathname: "/nowhere" }, "unavailable", /"nowhere" does not exist/],
    ]) {
      const wrong = Object.assign(new URL(url), change);
      vi.stubEnv("AGENTSERVER_STORAGE_URL", wrong.href);
      const error = await new StateStore("notes").get("k").catch((error) => error);
      expect(error).toMatchObject({ code, transient: false, message: expect.stringMatching(message) });
      expect(`${error.stack} ${error.cause}`).not.toContain(wrong.password);
    }
  });

  test.each([false, true])("tasks and responses go there by default (hosted: %s)", async (hosted) => {
    const services = hosted ? await startServices() : undefined;
    await useDatabase();
    const start = () =>
      startHost({
        protocols: [a2a({ card: testCard(), executor: scripted(echo) }), responses({ respond: () => "hi" })],
      });
    const [one, two] = [await start(), await start()];
    const [ada, bob] = [{ "x-agent-user-id": "ada" }, { "x-agent-user-id": "bob" }];
    const respond = (headers) =>
      fetch(`${one.url}/responses`, {
        method: "POST",
        headers: { "content-type": "application/json", ...headers },
        body: '{"input":"hello"}',
      });

    const task = await wireClient(one.url, ada).send("hello");
    expect(await wireClient(two.url, ada).get(task.id)).toEqual(task);
    expect((await wireClient(two.url, bob).get(task.id)).error.code).toBe(-32001);
    const { id } = await (await respond(ada)).json();
    const reads = await Promise.all([ada, bob].map((headers) => fetch(`${two.url}/responses/${id}`, { headers })));
    expect(reads.map(({ status }) => status)).toEqual([200, 404]);
    if (!services) return;

    const callIdOnly = { "x-agent-foundry-call-id": services.callIdFor("ada") };
    expect((await wireClient(one.url, callIdOnly).send("hello")).error.message).toMatch(/identity is unknown/);
    expect(await (await respond(callIdOnly)).text()).toMatch(/identity is unknown/);
    expect(services.requests.count).toBe(0);
  });

  test("hosted, a store needs the user id, and follows it across call ids", async () => {
    await startServices();
    const { inRequest } = await onPostgres();
    const store = new StateStore("notes");
    const call = (id, user) => ({ "x-agent-foundry-call-id": id, ...(user && { "x-agent-user-id": user }) });
    await inRequest(call("1", "ada"), () => store.put("k", { n: 1 }));
    expect((await inRequest(call("2", "ada"), () => store.get("k"))).value).toEqual({ n: 1 });
    for (const headers of [call("1"), {}]) {
      await expect(inRequest(headers, () => store.get("k"))).rejects.toMatchObject({ code: "caller_unknown" });
    }
  });
});
