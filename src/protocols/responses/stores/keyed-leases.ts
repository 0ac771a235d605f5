import { responseTag } from "../wire/ids.js";
import type { StoredResponse } from "./host-fields.js";
import type { Records } from "./records.js";
import type { Leases } from "./storage.js";

/** A record cannot change, so a lease has two. The older is replaced, and a reader always finds the other. */
export class KeyedLeases implements Leases {
  readonly #records: Records;

  constructor(records: Records) {
    this.#records = records;
  }

  async renew({ response }: StoredResponse, until: number): Promise<void> {
    const [a, b] = namesOf(response.id);
    const older = (await this.#until(a)) <= (await this.#until(b)) ? a : b;
    await this.#records.delete("lease", older);
    await this.#records.create("lease", older, { until });
  }

  async renewedUntil(id: string): Promise<number> {
    return Math.max(...(await Promise.all(namesOf(id).map((name) => this.#until(name)))));
  }

  async clear(id: string): Promise<void> {
    await Promise.all(namesOf(id).map((name) => this.#records.delete("lease", name)));
  }

  async #until(name: string): Promise<number> {
    return (await this.#records.get("lease", name))?.until ?? 0;
  }
}

function namesOf(id: string): [string, string] {
  const tag = responseTag(id);
  return [`a ${tag}`, `b ${tag}`];
}
