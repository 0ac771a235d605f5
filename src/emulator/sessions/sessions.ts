import { createHash, randomBytes } from "node:crypto";
import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import type { Variables } from "../../manifest/variables.js";
import type { Journal } from "../journal/journal.js";
import { Refusal } from "../refusal.js";
import { removeHome, type Sandbox, startSandbox } from "../sandbox/sandbox.js";
import type { FoundryServices } from "../services/server.js";
import type { Settings } from "../settings.js";
import { Session, type SessionRequest, sessionNotReady } from "./session.js";
import { TaskWatch } from "./task-watch.js";

const SESSIONS = 500;

export interface SessionsOptions {
  settings: Settings;
  journal: Journal;
  services: Pick<FoundryServices, "tasks" | "clock">;
  /** The folder that holds each session's `$HOME`. */
  homes: string;
  hostedVariables(sessionId: string): Variables;
}

/** The id of a session that nothing names. */
export function newSessionId(): string {
  return randomBytes(25).toString("hex");
}

/** The id of the session that this user always gets for this key. */
export function sessionIdFor(user: string, key: string): string {
  return createHash("sha256")
    .update(JSON.stringify([user, key]))
    .digest("hex")
    .slice(0, 63);
}

/** All sessions, and the quota of sandboxes that they share. */
export class Sessions {
  readonly #options: SessionsOptions;
  readonly #byId = new Map<string, Session>();
  /** Those that count against the quota. */
  readonly #admitted = new Set<Session>();
  readonly #homes = new WeakMap<Session, string>();
  readonly #taskWatch: TaskWatch;
  #opened = 0;
  #closed = false;

  constructor(options: SessionsOptions) {
    this.#options = options;
    const { settings, services } = options;
    this.#taskWatch = new TaskWatch(services.tasks, services.clock, ({ agent_name, session_id }) =>
      agent_name === settings.name ? this.get(session_id) : undefined,
    );
  }

  /** Oldest first. */
  list(): Session[] {
    return [...this.#byId.values()];
  }

  get(id: string): Session | undefined {
    return this.#byId.get(id);
  }

  /** The user's session of this id, if there is one. Throws if it is somebody else's. */
  find(id: string, user: string | undefined): Session | undefined {
    const session = this.#byId.get(id);
    if (!session || session.user === user) return session;
    throw new Refusal("session_not_accessible", "The session belongs to another caller.");
  }

  /** Finds the session or makes it. That starts no sandbox. */
  open(request: SessionRequest): Session {
    const known = this.find(request.id, request.user);
    if (known) return known;
    const { settings, journal, homes } = this.#options;
    const unwanted = this.#byId.size >= SESSIONS && leastWanted(this.list().filter(({ isLive }) => !isLive));
    if (unwanted) void this.delete(unwanted);
    const session = new Session(request, {
      settings,
      journal,
      launch: (own) => this.#launch(own),
      keepsAwake: (own) => this.#taskWatch.keepsAwake(own),
    });
    this.#byId.set(session.id, session);
    // Not named for the id, which a caller chooses.
    this.#homes.set(session, join(homes, String(++this.#opened)));
    return session;
  }

  /** The session's `$HOME`, which is made when it is first needed. */
  async homeOf(session: Session): Promise<string> {
    const home = this.#homes.get(session) as string;
    await mkdir(home, { recursive: true, mode: 0o700 });
    return home;
  }

  async delete(session: Session): Promise<void> {
    this.#byId.delete(session.id);
    await session.halt("Its session was deleted.");
    this.#options.services.tasks.deleteSession(session.key);
    await removeHome(this.#homes.get(session) as string);
    this.#options.journal.changed();
  }

  async close(): Promise<void> {
    this.#closed = true;
    this.#taskWatch.close();
    await Promise.all([...this.list(), ...this.#admitted].map((session) => session.stop("The emulator is closing.")));
    await removeHome(this.#options.homes);
  }

  async #launch(session: Session): Promise<Sandbox> {
    const { settings, journal, hostedVariables, services } = this.#options;
    await this.#admit(session);
    services.tasks.replaceSandbox(session.key);
    try {
      const home = await this.homeOf(session);
      const { command, folder: cwd, env, name } = settings;
      const place = { home, sessionId: session.id, hosted: hostedVariables(session.id) };
      const onLine = (line: string) => journal.addOutput({ ...session.view }, line);
      const sandbox = await startSandbox({ command, cwd, env, name, version: session.version, ...place, onLine });
      void sandbox.exited.then(() => this.#admitted.delete(session));
      return sandbox;
    } catch (error) {
      this.#admitted.delete(session);
      throw error;
    }
  }

  /** Takes a place in the quota, from an idle sandbox if need be. */
  async #admit(session: Session): Promise<void> {
    const { maxSandboxes } = this.#options.settings;
    while (this.#admitted.size >= maxSandboxes) {
      const idle = [...this.#admitted].filter(
        (other) =>
          other.view.requests === 0 && (other.view.status === "stopping" || !this.#taskWatch.keepsAwake(other)),
      );
      const leaving = idle.find(({ view }) => view.status === "stopping") ?? leastWanted(idle);
      if (!leaving) {
        if (session.view.startedAt === 0) this.#byId.delete(session.id);
        throw new Refusal(
          "session_quota_exceeded",
          `All ${maxSandboxes} sandboxes are serving a request or hold a lease.`,
        );
      }
      await leaving.stop("Another session needed its place.");
    }
    if (this.#closed) throw sessionNotReady("The emulator is closing.");
    if (this.get(session.id) !== session) throw sessionNotReady("It was deleted.");
    this.#admitted.add(session);
  }
}

/**
 * The least recently used, but a disposable one before any other. Each poll of a task opens a session, and those must
 * not push out the sandbox that is running the task.
 */
function leastWanted(sessions: Session[]): Session | undefined {
  const byWorth = (a: Session, b: Session) =>
    Number(b.disposable) - Number(a.disposable) || a.view.lastUsedAt - b.view.lastUsedAt;
  return sessions.toSorted(byWorth)[0];
}
