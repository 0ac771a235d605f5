// A database of its own on the server that scripts/with-postgres.sh started, behind a proxy that makes the faults.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";
import { LONGEST_DELAY_MILLISECONDS } from "../faults.mjs";
import { randomFrom } from "../random.mjs";

/** A fault holds or cuts one of a host's few connections, and with it every write in a group commit. */
const FAULT_RATE = 0.01;
const FAULTS = ["cut", "delay", "late reply", "lost reply"];
/** The types of the protocol's Parse and Bind messages, one of which starts each statement. */
const STATEMENT_STARTS = Buffer.from("PB");

export async function openPostgres() {
  const server = process.env.TEST_POSTGRES_URL;
  if (!server) throw new Error("Run this through scripts/with-postgres.sh, as `npm run chaos` does.");
  const name = `chaos_${randomUUID().slice(0, 8)}`;
  await query(server, `CREATE DATABASE ${name}`);
  const direct = new URL(`/${name}`, server);

  let nextFault;
  let outages = 0;
  let requests = 0;
  const proxy = createServer({ noDelay: true }, (host) => {
    forward(host, connect({ host: direct.hostname, port: direct.port, noDelay: true }), () => {
      requests++;
      return outages > 0 ? "cut" : nextFault?.();
    });
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  const proxied = Object.assign(new URL(direct), { port: proxy.address().port });

  return {
    envFor: () => ({ AGENTSERVER_STORAGE_URL: proxied.href, AGENTSERVER_HOST: "127.0.0.1" }),
    // Outside Foundry nobody can tell whose a call id is, so a user keeps one.
    callIdFor: (user) => `call-of-${user}`,
    requests: () => requests,

    async taskRecords() {
      const rows = await query(direct.href, "SELECT key FROM agent_host_items WHERE store = 'agent-host/durable-runs'");
      return rows.map(({ key }) => key);
    },

    /** Gives a share of the statements a fault, and counts them by kind in `hits`. */
    disturb(seed, hits) {
      const random = randomFrom(`${seed} statements`);
      for (const kind of FAULTS) hits[kind] = 0;
      nextFault = () => {
        const kind = random.chance(FAULT_RATE) ? random.pick(FAULTS) : undefined;
        if (kind) hits[kind]++;
        return kind;
      };
    },

    /** Reads fail too. */
    async refuseWrites(milliseconds) {
      outages++;
      await sleep(milliseconds);
      outages--;
    },

    calm() {
      nextFault = undefined;
    },

    close: async () => void proxy.close(),
  };
}

/** Passes bytes both ways in order. A statement that is held is applied even if its host has died meanwhile. */
function forward(host, database, faultOfStatement) {
  let fault;
  let [sending, replying] = [Promise.resolve(), Promise.resolve()];
  host.on("data", (bytes) => {
    const drawn = STATEMENT_STARTS.includes(bytes[0]) ? faultOfStatement() : undefined;
    fault = drawn;
    if (drawn === "cut") return host.destroy();
    sending = sending
      .then(() => drawn === "delay" && sleep(LONGEST_DELAY_MILLISECONDS))
      .then(() => database.write(bytes));
  });
  database.on("data", (bytes) => {
    const drawn = fault;
    fault = undefined;
    if (drawn === "lost reply") return host.destroy();
    replying = replying.then(() => drawn === "late reply" && sleep(600)).then(() => host.write(bytes));
  });
  host.on("error", () => {}).on("close", () => sending.then(() => database.end()));
  database.on("error", () => {}).on("close", () => replying.then(() => host.destroy()));
}

async function query(connectionString, text) {
  const client = new pg.Client({ connectionString });
  await client.connect();
  return (await client.query(text).finally(() => client.end())).rows;
}
