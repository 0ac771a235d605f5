import { existsSync } from "node:fs";
import { mkdir, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { Config } from "../../host/config.js";
import { currentScope } from "../../host/context.js";
import type { InvocationIds } from "../../host/http/invocation-ids.js";

/**
 * Nothing in a call says that it is an answer, and on Foundry every call has a session: its sandbox's. So that ordinary
 * calls do not depend on storage, the first question leaves a mark in the sandbox's files, which outlive its process.
 */
export class SessionMark {
  readonly #sandboxSession: string | undefined;
  readonly #path: string;
  #isLeft = false;

  constructor({ sessionId, stateRoot }: Config) {
    this.#sandboxSession = sessionId;
    this.#path = join(stateRoot, "session-has-paused");
  }

  hasNeverPaused({ sessionId, sessionSource }: InvocationIds): boolean {
    return sessionSource === "new" || (sessionId === this.#sandboxSession && !this.#isLeft && !existsSync(this.#path));
  }

  async leave(sessionId: string | undefined): Promise<void> {
    if (this.#isLeft || sessionId === undefined || sessionId !== this.#sandboxSession) return;
    this.#isLeft = true;
    try {
      await mkdir(dirname(this.#path), { recursive: true, mode: 0o700 });
      await writeFile(this.#path, "", { mode: 0o600 });
    } catch (error) {
      const message = "AGENTSERVER_STATE_ROOT cannot be written. After a restart, an answer needs agent_session_id.";
      currentScope().log.warn({ err: error }, message);
    }
  }
}
