import { randomUUID } from "node:crypto";
import { onTestFinished, vi } from "vitest";

/**
 * Points AGENTSERVER_STORAGE_URL at an empty schema on the server of scripts/with-postgres.sh. The schema has a `now()`
 * of its own ahead of PostgreSQL's, so `advance` moves the database's clock and not this process's.
 */
export async function useDatabase() {
  const { default: pg } = await import("pg");
  const schema = `test_${randomUUID().slice(0, 8)}`;
  const url = new URL(process.env.TEST_POSTGRES_URL);
  url.searchParams.set("options", `-csearch_path=${schema},pg_catalog`);
  const admin = new pg.Pool({ connectionString: url.href, max: 1 }).on("error", () => {});
  const sql = async (text, values) => (await admin.query(text, values)).rows;
  await sql(`
    CREATE SCHEMA ${schema};
    CREATE TABLE clock AS SELECT interval '0' AS ahead;
    CREATE FUNCTION now() RETURNS timestamptz STABLE LANGUAGE sql AS 'SELECT pg_catalog.now() + ahead FROM clock'`);
  url.searchParams.set("application_name", schema);
  vi.stubEnv("AGENTSERVER_STORAGE_URL", url.href);
  const disconnect = () =>
    sql("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = $1", [schema]);
  onTestFinished(() => disconnect().finally(() => admin.end()));
  const advance = (seconds) => sql("UPDATE clock SET ahead = ahead + $1 * interval '1 s'", [seconds]);
  return { url, sql, advance, disconnect };
}
