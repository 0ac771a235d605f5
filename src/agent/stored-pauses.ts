import { createHash } from "node:crypto";
import { StorageError } from "../foundry/storage-error.js";
import type { Config } from "../host/config.js";
import { currentScope } from "../host/context.js";
import { StateStore } from "../storage/state-store.js";
import { AgentError } from "./errors.js";
import { decodePause, encodePause, type Pause, type PauseSlot, type PauseValue } from "./pause.js";
import { answeredError, PauseClaim } from "./pause-claim.js";
import type { ServedAgent } from "./turn.js";

const STORE_NAME = "agent-host/pauses";

/** Where a turn's pauses are, in terms of its protocol, such as a session id. */
export interface PausePlaces {
  /** Where a pause may be waiting. Without it the turn is no answer, and storage is not read. */
  answers: string | undefined;
  /** The turn can be nothing but an answer, so it is refused if the pause is gone. */
  mustAnswer?: boolean;
  /** Where a new pause goes. Without it the caller could not come back to one, so none is stored. */
  next: string | undefined;
}

/** Pauses for the protocols that have no task to hold them. The store shows each caller only its own. */
export class StoredPauses {
  readonly #config: Config;
  readonly #prefix: string[];
  #store: StateStore<PauseValue> | undefined;

  constructor({ agent, protocol, host }: ServedAgent) {
    this.#config = host.config;
    this.#prefix = [agent.name, protocol];
    // A host without a project endpoint must still serve an agent that never pauses.
    if (!host.config.hosted || host.config.projectEndpoint) this.#open();
  }

  slot({ answers, mustAnswer, next }: PausePlaces): PauseSlot {
    let claim: PauseClaim | undefined;
    return {
      claim: async () => {
        const item = answers && this.#callerCanPause() ? await this.#open().get(this.#key(answers)) : undefined;
        if (!item && mustAnswer) throw answeredError();
        claim = item && (await PauseClaim.take(this.#open(), item));
        return item && decodePause(item.value);
      },
      settle: async (pause) => {
        const replaces = claim && next === answers;
        if (pause && next) await this.#save(pause, next, replaces ? claim : undefined);
        if (!(pause && replaces)) await claim?.remove();
      },
      release: async () => claim?.release(),
    };
  }

  async #save(pause: Pause, place: string, claim: PauseClaim | undefined): Promise<void> {
    const value = encodePause(pause);
    try {
      // Replacing another turn's pause would apply the answer to its question to this input.
      await (claim ? claim.replace(value) : this.#open().create(this.#key(place), value));
    } catch (error) {
      if (!(error instanceof StorageError)) throw error;
      if (error.code === "conflict") {
        throw new AgentError("ALREADY_PAUSED", "Another question is waiting for its answer.", { status: 409 });
      }
      if (error.code !== "too_large") throw error;
      throw new AgentError("INPUT_TOO_LARGE", `The input cannot be kept for a pause: its ${error.message}`, {
        status: 413,
      });
    }
  }

  #open(): StateStore<PauseValue> {
    this.#store ??= new StateStore(STORE_NAME);
    return this.#store;
  }

  /** Foundry's storage knows a caller by call id alone. */
  #callerCanPause(): boolean {
    return !this.#config.hosted || Boolean(this.#config.projectEndpoint && currentScope().ids.callId);
  }

  #key(place: string): string {
    const parts = [...this.#prefix, currentScope().ids.userId, place];
    return createHash("sha256").update(JSON.stringify(parts)).digest("hex");
  }
}
