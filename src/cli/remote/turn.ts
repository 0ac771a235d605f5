/** One message to an agent, on any protocol. */
export interface Turn {
  text: string;
  contextId?: string | undefined;
  taskId?: string | undefined;
  /** The Foundry session that should serve it. */
  sessionId?: string | undefined;
  stream?: boolean;
  /** Is given the answer as it arrives, streamed or not. */
  onText?: (text: string) => void;
  onProgress?: (text: string) => void;
}

/** How a turn ended. */
export interface Outcome {
  /** `accepted` is an invocation that goes on, with no status to be had. */
  state: "completed" | "accepted" | "input_required" | "auth_required" | "rejected" | "failed" | "canceled";
  /** The answer, or the question of a pause. */
  text: string;
  /** Why the turn did not complete. */
  detail?: string | undefined;
  contextId?: string | undefined;
  taskId?: string | undefined;
}

export const POLL_MILLISECONDS = 500;

/** An answer that arrives in pieces, or as ever longer copies of itself. */
export class Answer {
  readonly #parts = new Map<string, string>();
  readonly #onText: Turn["onText"];
  #last: string | undefined;

  constructor({ onText }: Turn) {
    this.#onText = onText;
  }

  get text(): string {
    return [...this.#parts.values()].join("\n");
  }

  append(id: string, text: string): void {
    if (!text) return;
    this.#parts.set(id, (this.#parts.get(id) ?? "") + text);
    this.#onText?.(this.#last === undefined || this.#last === id ? text : `\n${text}`);
    this.#last = id;
  }

  replace(id: string, text: string): void {
    const held = this.#parts.get(id) ?? "";
    const continues = text.startsWith(held);
    if (!continues) {
      this.#parts.set(id, "");
      // What has been shown cannot be taken back, so the new text starts a line.
      if (this.#last === id) this.#onText?.("\n");
    }
    this.append(id, continues ? text.slice(held.length) : text);
  }
}
