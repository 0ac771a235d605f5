import type { SandboxView } from "../../inspector/view.js";
import type { Journal } from "../journal/journal.js";
import { Refusal } from "../refusal.js";
import type { Sandbox } from "../sandbox/sandbox.js";
import type { SessionKey } from "../services/tasks/task-table.js";
import type { Settings } from "../settings.js";

const AWAKE_CHECK_MILLISECONDS = 100;

export interface SessionRequest {
  id: string;
  user: string | undefined;
  purpose: string;
  /** Opened for one look at something, so nothing is lost by stopping it. */
  disposable?: boolean;
  /** The agent's version that it runs. Default: the one that gets the traffic. */
  version?: string;
}

export interface SessionServices {
  settings: Settings;
  journal: Journal;
  /** Waits for room, and starts the session's program. */
  launch(session: Session): Promise<Sandbox>;
  /** Whether a task record keeps its sandbox from being stopped as idle. */
  keepsAwake(session: Session): boolean;
}

/** One of Foundry's sessions: files that stay, and a sandbox that is started on demand and stopped when idle. */
export class Session {
  readonly id: string;
  readonly user: string | undefined;
  readonly createdAt: number = Date.now();
  readonly disposable: boolean;
  readonly version: string;
  readonly view: SandboxView;
  /** The output of its latest program. */
  output: readonly string[] = [];
  /** Set from a caller's `:stop` until the next request. A lapsed lease restarts nothing meanwhile. */
  isHalted = false;
  readonly #services: SessionServices;
  #starting: Promise<Sandbox> | undefined;
  #sandbox: Sandbox | undefined;
  #ended: Promise<void> = Promise.resolve();
  #idle: NodeJS.Timeout | undefined;
  #retirement: string | undefined;
  #stopReason: string | undefined;
  #hasJustServed = false;

  constructor({ id, user, purpose, disposable = false, version }: SessionRequest, services: SessionServices) {
    this.id = id;
    this.user = user;
    this.disposable = disposable;
    this.version = version ?? services.settings.version;
    this.#services = services;
    const unused = { reason: undefined, pid: undefined, startedAt: 0, requests: 0, lastUsedAt: this.createdAt };
    this.view = { agent: services.settings.name, sessionId: id, user, purpose, status: "stopped", ...unused };
  }

  /** Whether it has a process, or is about to. */
  get isLive(): boolean {
    return this.#starting !== undefined;
  }

  /** This lasts to the end of the event loop's turn, whose events come in no order. */
  get isServing(): boolean {
    return this.view.requests > 0 || this.#hasJustServed;
  }

  /** How the task service names it. */
  get key(): SessionKey {
    return { agent_name: this.#services.settings.name, session_id: this.id };
  }

  /** Starts the idle time anew. */
  touch(): void {
    this.view.lastUsedAt = Date.now();
    this.#rest();
  }

  /** Keeps the sandbox from being stopped as idle, until the returned function is called. */
  hold(): () => void {
    this.view.requests++;
    clearTimeout(this.#idle);
    return () => {
      this.view.requests--;
      this.#hasJustServed = true;
      setImmediate(() => (this.#hasJustServed = false));
      this.touch();
    };
  }

  /** The sandbox, once it is ready. Throws the platform's refusal if it does not get there. */
  async sandbox(): Promise<Sandbox> {
    while (this.#stopReason) await this.#ended;
    if (!this.#starting) {
      this.isHalted = false;
      this.#starting = this.#start();
      this.#ended = this.#watch(this.#starting);
    }
    return this.#starting;
  }

  /** Starts the sandbox with no request, for work that was left. A failure shows in the session's status. */
  async restart(): Promise<void> {
    const release = this.hold();
    await this.sandbox().catch(() => {});
    release();
  }

  /** Stops the sandbox with SIGTERM. The next request starts another. */
  stop(reason: string): Promise<void> {
    if (this.#starting && !this.#stopReason) {
      this.#stopReason = reason;
      this.#change("stopping", reason);
      void this.#sandbox?.stop(this.#services.settings.stopSeconds);
    }
    return this.#ended;
  }

  /** Stops the sandbox until the next request, even if it leaves work. */
  halt(reason: string): Promise<void> {
    this.isHalted = true;
    return this.stop(reason);
  }

  kill(): Promise<void> {
    void this.#sandbox?.kill();
    return this.stop("It was killed.");
  }

  /** Stops the sandbox as soon as it has no request. */
  retire(reason: string): void {
    if (!this.#starting) return;
    this.#retirement = reason;
    this.#rest();
  }

  #rest(): void {
    const { idleSeconds } = this.#services.settings;
    if (this.view.requests > 0 || !this.#starting) return;
    clearTimeout(this.#idle);
    if (this.#retirement) void this.stop(this.#retirement);
    else this.#idle = setTimeout(() => this.#stopUnlessAwake(), idleSeconds * 1000);
  }

  #stopUnlessAwake(): void {
    const { settings, keepsAwake } = this.#services;
    if (keepsAwake(this)) this.#idle = setTimeout(() => this.#stopUnlessAwake(), AWAKE_CHECK_MILLISECONDS);
    else void this.stop(`It was idle for ${settings.idleSeconds} s.`);
  }

  async #start(): Promise<Sandbox> {
    const sandbox = await this.#services.launch(this);
    this.#sandbox = sandbox;
    this.output = sandbox.output;
    this.view.pid = sandbox.pid;
    this.view.startedAt = Date.now();
    if (this.#stopReason) void sandbox.kill();
    else this.#change("starting", undefined);
    try {
      await sandbox.ready(this.#services.settings.readySeconds);
    } catch (error) {
      await sandbox.kill();
      throw sessionNotReady(this.#stopReason ?? (error as Error).message);
    }
    if (!this.#stopReason) this.#change("running", `It was ready in ${Date.now() - this.view.startedAt} ms.`);
    return sandbox;
  }

  async #watch(starting: Promise<Sandbox>): Promise<void> {
    const failure = await starting.then(
      async (sandbox) => (await sandbox.exited).reason,
      (error: Error) => String(error.cause ?? error.message),
    );
    const stopReason = this.#stopReason;
    const hadProcess = this.#sandbox !== undefined;
    clearTimeout(this.#idle);
    this.#starting = this.#sandbox = this.#stopReason = this.#retirement = this.view.pid = undefined;
    if (stopReason) this.#change("stopped", stopReason);
    else if (hadProcess) this.#change("failed", failure);
  }

  #change(status: SandboxView["status"], reason: string | undefined): void {
    Object.assign(this.view, { status, reason });
    this.#services.journal.report({ type: "sandbox", sandbox: { ...this.view }, output: [...this.output] });
  }
}

export function sessionNotReady(cause: string): Refusal {
  return Object.assign(new Refusal("session_not_ready", `The session is not ready. ${cause}`), { cause });
}
