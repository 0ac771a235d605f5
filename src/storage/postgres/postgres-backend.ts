import { randomUUID } from "node:crypto";
import type { QueryConfig } from "pg";
import { type Backend, conditionFailed, type Descriptor, ignoring, type Write } from "../backend.js";
import type { Item, ItemInfo, ListFilter, ListOptions, Page } from "../items.js";
import { DEFAULT_PAGE_SIZE, invalid, NEVER_EXPIRES, splitCursor } from "../limits.js";
import { currentPartition } from "../partition.js";
import { conflictOrUnknown, newStamp } from "../write-stamp.js";
import type { Result } from "./connection.js";
import { type Database, databaseAt } from "./database.js";
import { type Address, escapeText, type InfoRow, infoOf, type NewRow, tagsColumn } from "./rows.js";
import { DELETE, GET, listStatement, PUT, PUT_IF_MATCH } from "./statements.js";

/** A store in PostgreSQL. Each operation is one statement, and an item's ETag is the stamp of its last write. */
export class PostgresBackend implements Backend {
  readonly #database: Database;
  readonly #name: string;
  readonly #userIsolation: boolean;

  constructor(url: string, name: string, userIsolation: boolean) {
    this.#database = databaseAt(url);
    this.#name = escapeText(name);
    this.#userIsolation = userIsolation;
  }

  describe(): Promise<Descriptor | undefined> {
    return this.#database.describe(this.#name);
  }

  createStore(settings: Descriptor): Promise<Descriptor> {
    return this.#database.createStore(this.#name, settings);
  }

  async get(key: string): Promise<Item | undefined> {
    const [row] = (await this.#query<InfoRow & { value: string }>({ ...GET, values: this.#address(key) })).rows;
    return row && { ...infoOf(row), value: JSON.parse(row.value) };
  }

  async write(write: Write, { itemTtlSeconds = NEVER_EXPIRES }: Descriptor): Promise<ItemInfo> {
    const { key, json, tags, createOnly, ifMatch } = write;
    const etag = `"${createOnly || ifMatch ? newStamp(ifMatch) : randomUUID()}"`;
    const startedAt = performance.now();
    const row: NewRow = [...this.#address(key), etag, tagsColumn(tags), json, itemTtlSeconds];
    const { rows, retried } = await this.#send(row, write).catch((error) => {
      // After `not_found`, the store is looked for again and made anew.
      if (error.code === "not_found") this.#database.forgetStores();
      throw error;
    });
    if (rows[0]) return infoOf(rows[0]);
    if (!retried) throw conditionFailed(write);
    const current = await this.get(key);
    if (current?.etag !== etag) throw conflictOrUnknown(conditionFailed(write), stamped(current), ifMatch, startedAt);
    const { value: _value, ...info } = current;
    return info;
  }

  async delete(key: string, ifMatch: string | undefined): Promise<void> {
    const startedAt = performance.now();
    const { rows, retried } = await this.#query({ ...DELETE, values: [...this.#address(key), ifMatch ?? "*"] });
    if (rows[0] || ifMatch === undefined) return;
    if (!retried) throw conditionFailed({});
    const current = await this.get(key);
    if (current) throw conflictOrUnknown(conditionFailed({}), stamped(current), ifMatch, startedAt);
  }

  async list({ limit = DEFAULT_PAGE_SIZE, after, ...filter }: ListOptions): Promise<Page> {
    const position = after && splitCursor(after)[1];
    if (position && !/^\d{1,18}$/.test(position)) throw invalid("after", "must be the next of an earlier page");
    const rows = await this.#select(filter, position, limit + 1);
    const next = rows.length > limit ? `position/${rows[limit - 1]?.position}` : undefined;
    return { items: rows.slice(0, limit).map(infoOf), next };
  }

  async listAll(filter: ListFilter): Promise<ItemInfo[]> {
    return (await this.#select(filter)).map(infoOf);
  }

  async #select({ tags, order = "desc" }: ListFilter, after?: string, limit?: number) {
    const values = [this.#name, currentPartition(this.#userIsolation), tagsColumn(tags), after, limit];
    return (await this.#query<InfoRow & { position: string }>({ ...listStatement(order), values })).rows;
  }

  #send(row: NewRow, { createOnly, ifMatch }: Write): Promise<Result<InfoRow>> {
    const { creates, connection } = this.#database;
    if (createOnly) return creates.create(row);
    return connection.query(ifMatch ? { ...PUT_IF_MATCH, values: [...row, ifMatch] } : { ...PUT, values: row });
  }

  /** Tables that have been dropped hold no rows. */
  async #query<Row>(statement: QueryConfig): Promise<Result<Row>> {
    const result = await this.#database.connection.query<Row>(statement).catch(ignoring("not_found"));
    return result ?? { rows: [], retried: false };
  }

  #address(key: string): Address {
    return [this.#name, currentPartition(this.#userIsolation), escapeText(key)];
  }
}

function stamped(item: ItemInfo | undefined) {
  return item && { ...item, stamp: item.etag.slice(1, -1) };
}
