import { currentScope } from "../../host/context.js";
import { type Descriptor, ignoring } from "../backend.js";
import { sweepMilliseconds } from "../limits.js";
import { Connection } from "./connection.js";
import { GroupCommit } from "./group-commit.js";
import { CREATE_STORE, CREATE_TABLES, GET_STORE, SWEEP } from "./statements.js";

/** How long a store's settings are remembered. They change only when somebody deletes the store by hand. */
const REMEMBER_MILLISECONDS = 10_000;
const SWEEP_ROWS = 1000;

type StoreRow = Record<"user_isolation" | "item_ttl_seconds", string>;

const databases = new Map<string, Database>();

/** The process's one `Database` for this URL. */
export function databaseAt(url: string): Database {
  const database = databases.get(url) ?? new Database(url);
  databases.set(url, database);
  return database;
}

/** What the stores of one database share: the connections, the tables, and the removal of expired items. */
export class Database {
  readonly connection: Connection;
  readonly creates: GroupCommit;
  readonly #stores = new Map<string, Descriptor>();
  #forgetAt = 0;
  #sweptAt = 0;

  constructor(url: string) {
    this.connection = new Connection(url);
    this.creates = new GroupCommit(this.connection);
  }

  /** `undefined` when the store does not exist. */
  async describe(name: string): Promise<Descriptor | undefined> {
    if (performance.now() > this.#forgetAt) this.forgetStores();
    const known = this.#stores.get(name);
    if (known) {
      this.#sweepIfDue(known);
      return known;
    }
    const result = await this.connection.query<StoreRow>({ ...GET_STORE, values: [name] }).catch(ignoring("not_found"));
    return result?.rows[0] && this.#remember(name, result.rows[0]);
  }

  /** Tables are made only when they are missing, so a role that may not create any can use existing ones. */
  async createStore(name: string, { userIsolation, itemTtlSeconds }: Descriptor): Promise<Descriptor> {
    const insert = () =>
      this.connection.query<StoreRow>({ ...CREATE_STORE, values: [name, userIsolation, itemTtlSeconds] });
    let result = await insert().catch(ignoring("not_found"));
    result ??= await this.connection.query(CREATE_TABLES).then(() => insert());
    return this.#remember(name, result?.rows[0] as StoreRow);
  }

  forgetStores(): void {
    this.#stores.clear();
    this.#forgetAt = performance.now() + REMEMBER_MILLISECONDS;
  }

  #remember(name: string, row: StoreRow): Descriptor {
    const store = { userIsolation: row.user_isolation === "t", itemTtlSeconds: Number(row.item_ttl_seconds) };
    this.#stores.set(name, store);
    return store;
  }

  #sweepIfDue({ itemTtlSeconds }: Descriptor): void {
    if (Date.now() - this.#sweptAt < sweepMilliseconds(itemTtlSeconds)) return;
    this.#sweptAt = Date.now();
    const { log } = currentScope().host;
    // The operation that found the sweep due goes first, and a process that is about to end does not wait for it.
    setTimeout(() => {
      this.#sweep().catch((err) => log.warn({ err }, "Expired items could not be removed from PostgreSQL."));
    }, 500).unref();
  }

  async #sweep(): Promise<void> {
    for (let removed = SWEEP_ROWS; removed === SWEEP_ROWS; ) {
      removed = (await this.connection.query({ ...SWEEP, values: [SWEEP_ROWS] })).rows.length;
    }
  }
}
