import type { ChildProcess } from "node:child_process";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { finishesWithin } from "../../host/time.js";
import type { Variables } from "../../manifest/variables.js";
import { READY_SECONDS, STOP_SECONDS } from "../guesses.js";
import { Lines } from "../lines.js";
import { keepLatest, shorten } from "../recent.js";
import { sandboxVariables } from "./environment.js";
import { releasePort, reservePort } from "./ports.js";
import { signalGroup, spawnGroup } from "./process-group.js";
import { probeReadiness } from "./readiness.js";

const OUTPUT_LINES = 100;
const LINE_LENGTH = 16 * 1024;
const KEPT_LINE_LENGTH = 2048;
const PROBE_PAUSE_MILLISECONDS = 20;
const LAST_OUTPUT_MILLISECONDS = 1000;

export interface SandboxOptions {
  /** The program and its arguments. */
  command: readonly string[];
  cwd: string;
  /** The agent's own variables. */
  env?: Variables;
  /**
   * What the platform adds, such as the `env` of `startFoundryServices()`. These override all others, and `undefined`
   * removes one: without `AGENTSERVER_HOST` a host listens on every interface, as on Foundry.
   */
  hosted: Variables;
  name?: string;
  version?: string;
  sessionId?: string;
  /** Default: a new folder, which is removed when the program has ended. */
  home?: string;
  onLine?: (line: string) => void;
}

export interface SandboxExit {
  code: number | null;
  signal: NodeJS.Signals | null;
  /** Whether it had to be killed, because it was still running at the end of `stop`'s grace. */
  forced: boolean;
  /** A sentence on how it ended. */
  reason: string;
}

/** The program ended, or ran out of time, before it was ready. The message says which. */
export class NotReadyError extends Error {
  override name = "NotReadyError";
}

/**
 * Starts a program as a Foundry sandbox would: hosted variables, its own `$HOME` and a free port. It and all that it
 * starts end with this process at the latest. Whatever happens, call `stop` or `kill`.
 *
 * @example
 * const sandbox = await startSandbox({ command: ["npm", "start"], cwd: ".", hosted: services.env });
 * await sandbox.ready();
 */
export async function startSandbox(options: SandboxOptions): Promise<Sandbox> {
  const { command, cwd, env = {}, hosted, name = "agent", version = "1", sessionId = "local" } = options;
  const home = options.home ?? (await mkdtemp(join(tmpdir(), "agent-host-home-")));
  const port = await reservePort();
  const child = spawnGroup(command, cwd, sandboxVariables({ name, version, sessionId, home, port }, env, hosted));
  return new Sandbox(child, port, options.onLine, async () => {
    releasePort(port);
    if (!options.home) await removeHome(home);
  });
}

/** A folder that the program has locked stays behind, among the system's temporary files. */
export function removeHome(home: string): Promise<void> {
  return rm(home, { recursive: true, force: true, maxRetries: 3 }).catch(() => {});
}

/** A running program and its process group. */
export class Sandbox {
  readonly port: number;
  readonly url: string;
  readonly pid: number | undefined;
  /** The latest lines of standard output and error. */
  readonly output: string[] = [];
  /** Resolves once the whole group is gone and its output has been read. */
  readonly exited: Promise<SandboxExit>;
  readonly #child: ChildProcess;
  #exit: SandboxExit | undefined;
  #stopping: Promise<unknown> | undefined;
  #forced = false;
  #killed = false;
  readonly #silent: Promise<unknown>;
  readonly #leaderGone: Promise<SandboxExit>;

  constructor(child: ChildProcess, port: number, onLine: SandboxOptions["onLine"], cleanUp: () => Promise<void>) {
    this.#child = child;
    this.port = port;
    this.url = `http://127.0.0.1:${port}`;
    this.pid = child.pid;
    this.#silent = readOutput(child, (line) => {
      keepLatest(this.output, shorten(line, KEPT_LINE_LENGTH), OUTPUT_LINES);
      onLine?.(line);
    });
    this.#leaderGone = exitOf(child);
    this.exited = this.#leaderGone.then(async (exit) => {
      await this.#stopping;
      // As in a container, the rest goes with the first process.
      this.#signal("SIGKILL");
      await finishesWithin(this.#silent, LAST_OUTPUT_MILLISECONDS);
      for (const pipe of child.stdio ?? []) pipe?.destroy();
      await cleanUp();
      this.#exit = { ...exit, forced: this.#forced };
      return this.#exit;
    });
  }

  /** Waits for a 200 from `/readiness`, or throws a `NotReadyError`. */
  async ready(seconds: number = READY_SECONDS): Promise<void> {
    const deadline = performance.now() + seconds * 1000;
    for (;;) {
      const problem = await probeReadiness(this.port);
      if (this.#exit) throw new NotReadyError(`${this.#exit.reason} It was never ready.`);
      if (!problem) return;
      if (performance.now() > deadline) throw new NotReadyError(`It was not ready within ${seconds} s. ${problem}`);
      await sleep(PROBE_PAUSE_MILLISECONDS);
    }
  }

  /** Sends SIGTERM to the group, and kills what is left of it after the grace. */
  stop(seconds: number = STOP_SECONDS): Promise<SandboxExit> {
    if (!this.#stopping) {
      this.#signal("SIGTERM");
      // A launcher such as npm may leave first. The program holds the pipes for as long as it drains.
      this.#stopping = finishesWithin(Promise.all([this.#leaderGone, this.#silent]), seconds * 1000).then((inTime) => {
        this.#forced = !inTime;
        this.#signal("SIGKILL");
      });
    }
    return this.exited;
  }

  kill(): Promise<SandboxExit> {
    this.#signal("SIGKILL");
    return this.exited;
  }

  /** Once the group has been killed its id is free, and may come to mean another. */
  #signal(signal: "SIGTERM" | "SIGKILL"): void {
    if (!this.#killed) signalGroup(this.#child, signal);
    this.#killed ||= signal === "SIGKILL";
  }
}

/** Resolves when both streams have closed. */
function readOutput({ stdout, stderr }: ChildProcess, onLine: (line: string) => void): Promise<unknown> {
  const closings = [stdout, stderr].map(async (stream) => {
    const lines = new Lines(LINE_LENGTH, onLine);
    if (stream) await new Promise((resolve) => stream.on("data", (chunk) => lines.write(chunk)).on("close", resolve));
    lines.flush();
  });
  return Promise.all(closings);
}

function exitOf(child: ChildProcess): Promise<SandboxExit> {
  return new Promise((resolve) => {
    const end = (code: number | null, signal: NodeJS.Signals | null, reason: string) =>
      resolve({ code, signal, forced: false, reason });
    child.on("error", (error) => end(null, null, `The program could not be started (${error.message}).`));
    child.on("exit", (code, signal) =>
      end(code, signal, signal ? `The program was ended by ${signal}.` : `The program exited with code ${code}.`),
    );
  });
}
