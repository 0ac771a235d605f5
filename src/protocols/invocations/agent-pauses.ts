import { existsSync } from "node:fs";
import { mkdir, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { PauseSlot } from "../../agent/pause.js";
import { StoredPauses } from "../../agent/stored-pauses.js";
import type { ServedAgent } from "../../agent/turn.js";
import { StorageError } from "../../foundry/storage-error.js";
import { currentScope } from "../../host/context.js";
import type { InvocationIds } from "../../host/http/invocation-ids.js";

/**
 * A session has at most one pause for each caller, and that caller's next call answers it.
 *
 * Nothing in a call says that it is an answer, and on Foundry every call has a session: its sandbox's. So that
 * ordinary calls do not depend on storage, the first pause leaves a mark in the sandbox's files, which outlive it.
 */
export class SessionPauses {
  readonly #pauses: StoredPauses;
  readonly #sandboxSession: string | undefined;
  readonly #mark: string;
  #hasPaused = false;

  constructor(served: ServedAgent) {
    const { sessionId, stateRoot } = served.host.config;
    this.#pauses = new StoredPauses(served);
    this.#sandboxSession = sessionId;
    this.#mark = join(stateRoot, "session-has-paused");
  }

  slot({ sessionId, sessionSource }: InvocationIds): PauseSlot {
    const isOwn = sessionId === this.#sandboxSession;
    const neverPaused = sessionSource === "new" || (isOwn && !this.#hasPaused && !existsSync(this.#mark));
    // A caller that names its session is always looked up, in case the sandbox has lost its files.
    const looksUp = sessionSource === "caller" || !neverPaused;
    const slot = this.#pauses.slot({ answers: looksUp ? sessionId : undefined, next: sessionId });
    return {
      ...slot,
      claim: () => (neverPaused ? slot.claim().catch(carryOn) : slot.claim()),
      settle: async (next) => {
        if (next && isOwn) await this.#leaveMark();
        await slot.settle?.(next);
      },
    };
  }

  async #leaveMark(): Promise<void> {
    this.#hasPaused = true;
    try {
      await mkdir(dirname(this.#mark), { recursive: true, mode: 0o700 });
      await writeFile(this.#mark, "", { mode: 0o600 });
    } catch (error) {
      const message = "AGENTSERVER_STATE_ROOT cannot be written. After a restart, an answer needs agent_session_id.";
      currentScope().log.warn({ err: error }, message);
    }
  }
}

function carryOn(error: unknown): undefined {
  if (!(error instanceof StorageError)) throw error;
  currentScope().log.warn({ err: error }, "Storage failed. This session has never paused, so the call goes on.");
  return undefined;
}
