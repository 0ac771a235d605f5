import { setTimeout as sleep } from "node:timers/promises";
import type { DatabaseError, Pool, QueryConfig } from "pg";
import { StorageError } from "../../foundry/storage-error.js";
import { recordStorageCall } from "../../telemetry/ambient.js";

const TIMEOUT_MILLISECONDS = 10_000;
/** The pauses between attempts. Together they outlast a quick restart of the server. */
const RETRY_MILLISECONDS = [0, 100, 400, 1000, 2000];

// SQLSTATE codes, and Node's for sockets.
const NO_TABLE = "42P01";
const DENIED = /^(28...|42501)$/;
/** These pass, and the statement has had no effect: no connection, too many, a rollback, or a standby. */
const NOT_APPLIED = /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|ENOENT|57P03|53300|40001|40P01|55P03|57014|25006)$/;
/** The connection broke, perhaps after the commit. */
const CUT_OFF = /^(ECONNRESET|EPIPE|ETIMEDOUT|E(HOST|NET)UNREACH|08...|57P0[125])$/;
/** The server's message for these can quote what was sent. */
const ABOUT_DATA = /^2[23]...$/;

export interface Result<Row> {
  rows: Row[];
  /** Whether an earlier attempt may have been applied. */
  retried: boolean;
}

/** A pool of connections to one database. It opens on first use, and does not keep the process alive. */
export class Connection {
  readonly #url: string;
  #pool: Promise<Pool> | undefined;

  constructor(url: string) {
    this.#url = url;
  }

  /** Runs one statement, and again after a failure that can pass. A missing table gives `not_found`. */
  async query<Row>(statement: QueryConfig): Promise<Result<Row>> {
    this.#pool ??= openPool(this.#url);
    const pool = await this.#pool;
    const startedAt = performance.now();
    let retried = false;
    for (let attempt = 0; ; attempt++) {
      try {
        const { rows } = await pool.query(statement);
        recordStorageCall("postgresql", startedAt);
        return { rows, retried };
      } catch (cause) {
        retried ||= isCutOff(cause as DatabaseError);
        const error = storageErrorOf(cause as DatabaseError, retried);
        const pause = RETRY_MILLISECONDS[attempt];
        if (!error.transient || pause === undefined || performance.now() - startedAt >= TIMEOUT_MILLISECONDS) {
          recordStorageCall("postgresql", startedAt, error.code);
          throw error;
        }
        await sleep(pause);
      }
    }
  }
}

async function openPool(url: string): Promise<Pool> {
  // With `catch` right here, bundlers accept that the package is not installed.
  const { default: pg } = await import("pg").catch((cause) => {
    const message = 'AGENTSERVER_STORAGE_URL is set, but the package "pg" cannot be loaded. Run: npm install pg';
    throw new StorageError("unavailable", message, { cause });
  });
  const pool = new pg.Pool({
    connectionString: url,
    fallback_application_name: "foundry-agent-host",
    allowExitOnIdle: true,
    keepAlive: true,
    idleTimeoutMillis: 60_000,
    connectionTimeoutMillis: TIMEOUT_MILLISECONDS,
    query_timeout: TIMEOUT_MILLISECONDS,
    // Every column comes as text, whatever parsers the application has given the driver.
    types: { getTypeParser: () => String },
  });
  // The pool drops an idle connection that breaks. With no listener, that would end the process.
  return pool.on("error", () => {});
}

/** The driver's own errors, for a closed socket or a time-out, have no code. */
function isCutOff({ code }: DatabaseError): boolean {
  return code === undefined || CUT_OFF.test(code);
}

/** The driver's error is not kept as the cause, since its fields can hold a row or the URL. */
function storageErrorOf(error: DatabaseError, retried: boolean): StorageError {
  const { code = "", message } = error;
  if (code === NO_TABLE) return new StorageError("not_found", "The store's tables do not exist.", { retried });
  const reason = [code, ABOUT_DATA.test(code) ? "" : message].filter(Boolean).join(": ");
  return new StorageError(
    DENIED.test(code) ? "denied" : "unavailable",
    `PostgreSQL cannot be used (${reason}). Check the database that AGENTSERVER_STORAGE_URL names.`,
    { transient: isCutOff(error) || NOT_APPLIED.test(code), retried },
  );
}
