/** What the process's exit code means, for every command. */
export const EXIT = { ok: 0, failed: 1, usage: 2, unreachable: 3, denied: 4, paused: 5 } as const;

/** Ends a command with a message for its user, and no stack. */
export class CommandError extends Error {
  override name = "CommandError";
  readonly exitCode: number;

  constructor(message: string, exitCode: number = EXIT.failed) {
    super(message);
    this.exitCode = exitCode;
  }
}
