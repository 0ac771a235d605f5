import { setTimeout as sleep } from "node:timers/promises";
import { call } from "./client.mjs";
import { isRunning, isTerminal, stateOf } from "./sightings.mjs";

const PATIENCE_MILLISECONDS = 20_000;

/** One user's task from its first message to its end, with all that other clients do to it meanwhile. */
export class Conversation {
  #world;
  #random;
  #user;
  #contextId;
  #messages = 0;
  #taskId;
  #state;
  #beside = [];
  /** Subscribers to a task that nobody will end have to leave by themselves. */
  #abandoned = new AbortController();

  constructor(world, random, number) {
    this.#world = world;
    this.#random = random;
    this.#user = random.pick(world.users);
    // The checker reads the owner from this.
    this.#contextId = `${this.#user.name}/${number}`;
  }

  /** Resolves when the user is done. Other clients' calls can still be open. */
  async run() {
    const giveUpAt = Date.now() + PATIENCE_MILLISECONDS;
    await this.#send();
    while (this.#taskId && !isTerminal(this.#state) && Date.now() < giveUpAt) {
      if (isRunning(this.#state)) await sleep(this.#random.between(30, 400));
      else if (this.#random.chance(0.05)) break;
      else await this.#answer();
      if (!isTerminal(this.#state)) await this.#call("GetTask", { id: this.#taskId });
    }
    if (!isTerminal(this.#state)) this.#abandoned.abort();
  }

  /** Resolves when those have ended too. */
  settled() {
    return Promise.all(this.#beside);
  }

  /** One answer, or several that race. */
  async #answer() {
    if (this.#random.chance(0.5)) this.#later(0, () => this.#subscribe());
    if (this.#random.chance(0.1)) this.#later(40, () => this.#call("CancelTask", { id: this.#taskId }));
    await sleep(this.#random.between(0, 300));
    await Promise.all(Array.from({ length: this.#random.between(1, 3) }, () => this.#send()));
  }

  #send(user = this.#user, ids = { contextId: this.#contextId, taskId: this.#taskId }) {
    const random = this.#random;
    const messageId = `${this.#contextId}.${this.#messages++}`;
    const message = { messageId, role: "ROLE_USER", parts: [{ text: JSON.stringify(plan(random)) }], ...ids };
    const way = random.pick(["block", "return", "stream"]);
    const params = { message, configuration: { returnImmediately: way === "return" } };
    const signal = random.chance(0.1) ? AbortSignal.timeout(random.between(1, 300)) : undefined;
    return this.#call(way === "stream" ? "SendStreamingMessage" : "SendMessage", params, { user, signal });
  }

  #subscribe(user = this.#user) {
    const leaves = user !== this.#user || this.#random.chance(0.2);
    if (!leaves && this.#abandoned.signal.aborted) return undefined;
    const signal = leaves ? AbortSignal.timeout(this.#random.between(50, 800)) : this.#abandoned.signal;
    return this.#call("SubscribeToTask", { id: this.#taskId }, { user, signal });
  }

  /** Another user tries to reach the task. */
  #probe() {
    const id = this.#taskId;
    const user = this.#random.pick(this.#world.users.filter((other) => other !== this.#user));
    const ownContext = this.#contextId.replace(this.#user.name, user.name);
    return this.#random.pick([
      () => this.#call("GetTask", { id }, { user }),
      () => this.#call("CancelTask", { id }, { user }),
      () => this.#call("ListTasks", { contextId: this.#contextId }, { user }),
      () => this.#subscribe(user),
      () => this.#send(user, { taskId: id }),
      () => this.#send(user, { contextId: ownContext, referenceTaskIds: [id] }),
    ])();
  }

  /** What others do once the task's id is known. */
  #attract(id) {
    const random = this.#random;
    if (random.chance(0.4)) this.#later(200, () => this.#subscribe());
    if (random.chance(0.1)) this.#later(500, () => this.#call("CancelTask", { id }));
    if (random.chance(0.3)) this.#later(0, () => this.#call("GetTask", { id }));
    if (random.chance(0.2)) this.#later(5000, () => this.#call("GetTask", { id }));
    if (random.chance(0.5)) this.#later(100, () => this.#probe());
    if (random.chance(0.05)) this.#later(300, () => this.#call("ListTasks", { pageSize: 5, includeArtifacts: true }));
    // An eager client answers a question that it has not been asked yet.
    if (random.chance(0.15)) this.#later(500, () => this.#send());
  }

  #later(mostMilliseconds, act) {
    this.#beside.push(sleep(this.#random.between(0, mostMilliseconds)).then(act));
  }

  #call(method, params, { user = this.#user, signal } = {}) {
    const { fleet, record } = this.#world;
    // A gateway soon notices a host that does not answer, but not at once.
    const troubled = this.#random.chance(0.02) ? [...fleet.inCondition("frozen"), ...fleet.inCondition("leaving")] : [];
    const host = this.#random.pick([...fleet.inCondition("up"), ...troubled]);
    const onEvent = user === this.#user && method !== "ListTasks" ? (event) => this.#notice(event) : undefined;
    return call({ user, host, method, params, signal, onEvent }, record.calls);
  }

  #notice({ task, statusUpdate }) {
    if (!isTerminal(this.#state)) this.#state = stateOf(task ?? statusUpdate) ?? this.#state;
    if (this.#taskId || !task) return;
    this.#taskId = task.id;
    this.#attract(task.id);
  }
}

/** What the agent is to do in one turn. A few turns outlast the lease and the shutdown deadline. */
function plan(random) {
  const gapMs = random.chance(0.03) ? 600 : random.pick([0, 0, 5, 30, 100]);
  const end = random.chance(0.03) ? "FAILED" : random.pick(["COMPLETED", "COMPLETED", "INPUT_REQUIRED"]);
  return { chunks: random.between(1, 8), gapMs, end };
}
