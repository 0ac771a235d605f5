import { currentScope } from "../../../host/context.js";
import { sha256 } from "../wire/ids.js";
import type { Item, ResponseObject } from "../wire/objects.js";
import type { ResponseStore } from "./store.js";

/** A place in a conversation. */
export interface Position {
  place: number;
  /** The response at the place before it, if that is known. */
  before?: string | undefined;
}

/** What is known of a turn when it starts. The first release stored only `input`. */
export interface TurnStart {
  input: Item[];
  /** Milliseconds since 1970. */
  startedAt?: number | undefined;
  position?: Position | undefined;
  /** Whose turn of the conversation it is. One without a name is every agent's. */
  agent?: string | undefined;
}

/** What a `ResponseStore` holds. The first three are named by a response's tag. */
export interface Kinds {
  /** The response of a turn that was over before its start was stored has ended already, and there is no `end`. */
  start: TurnStart & { response: ResponseObject };
  /**
   * With a copy of the start that lacks its file data, so that a history reads one small record for each turn. It is
   * `null` for a deleted response.
   */
  end: (ResponseObject & { start?: TurnStart }) | null;
  /** All that is left of a deleted response, so that later turns still reach earlier ones. */
  deleted: { previous: string | undefined };
  /** A renewal of a running response's lease. */
  lease: { until: number };
  /** One place in a conversation. */
  member: { responseId: string };
  /** A conversation's first free place, as of some turn. It is deleted and created anew to move it on. */
  hint: Position;
}

const FORMAT = 1;

/** A `ResponseStore` as the current caller's typed records. */
export class Records {
  readonly #store: ResponseStore;

  constructor(store: ResponseStore) {
    this.#store = store;
  }

  key(kind: keyof Kinds, name: string): string {
    return sha256(JSON.stringify([FORMAT, currentScope().ids.userId, kind, name]));
  }

  async get<K extends keyof Kinds>(kind: K, name: string): Promise<Kinds[K] | undefined> {
    const value = await this.#store.get(this.key(kind, name));
    return value ? JSON.parse(value) : undefined;
  }

  create<K extends keyof Kinds>(kind: K, name: string, value: Kinds[K]): Promise<boolean> {
    return this.#store.create(this.key(kind, name), JSON.stringify(value));
  }

  async delete(kind: keyof Kinds, name: string): Promise<void> {
    await this.#store.delete(this.key(kind, name));
  }
}
