import { setTimeout as sleep } from "node:timers/promises";
import { call, PROTOCOLS } from "./client.mjs";

const PATIENCE_MILLISECONDS = 30_000;
const MOST_TRIES = 4;
/** Of what repeated calls have shown, a client goes by the furthest. */
const PROGRESS = ["running", "paused", "canceled", "failed", "completed"];

/** One user's plan from its first message to its end, with all that other clients do to it meanwhile. */
export class Job {
  #world;
  #random;
  #user;
  #brief;
  #messages = 0;
  #lastText;
  #question;
  #ids = new Set();
  #beside = [];

  /** @param brief What two jobs may have in common: `{ number, protocol, actions, isKeyed, thread, isCrowded }`. */
  constructor(world, random, user, brief) {
    this.#world = world;
    this.#random = random;
    this.#user = user;
    this.#brief = brief;
  }

  /** Resolves when the user is done. Other clients' calls can still be open. */
  async run() {
    const { number, actions, isKeyed } = this.#brief;
    const giveUpAt = Date.now() + PATIENCE_MILLISECONDS;
    let seen = await this.#deliver([this.#message(JSON.stringify({ job: number, actions }), { isKeyed })]);
    while (Date.now() < giveUpAt) {
      if (seen?.state === "running") seen = await this.#watch(seen);
      else if (seen?.state === "paused" && this.#random.chance(0.97)) seen = await this.#answer(seen);
      else break;
    }
  }

  /** Resolves when those have ended too. */
  async settled() {
    while (this.#beside.length > 0) await this.#beside.pop();
  }

  async #watch(before) {
    const target = before.id;
    const isFollowing = this.#random.chance(0.3);
    if (!isFollowing) await sleep(this.#random.between(100, 900));
    const { seen } = await (isFollowing ? this.#follow(target, this.#user) : this.#call("read", { target }));
    if (seen.problem === "missing" && !before.isHidden) return undefined;
    return seen.state ? seen : before;
  }

  /** One answer, or two that race. Without a name a late rival would rightly answer the next question. */
  async #answer(question) {
    const random = this.#random;
    const isNamed = this.#brief.isCrowded || random.chance(0.5);
    const isKeyed = random.chance(0.3);
    const to = /a\d+ of run-\w+/.exec(question.question)[0];
    const texts = question.question.includes("yes or no")
      ? random.pick([
          ["yes", "no"],
          ["yes", "no"],
          ["no", "yes"],
        ])
      : [1, 2].map((rival) => `answer ${rival} to ${to}`);
    const hasRival = isNamed && random.chance(0.3);
    const isRepeat = !isNamed && texts[0] === this.#lastText;
    const messages = texts
      .slice(0, hasRival ? 2 : 1)
      .map((text) => this.#message(isRepeat ? `again: ${text}` : text, { question, to, isNamed, isKeyed }));
    await sleep(random.between(0, 200));
    return this.#deliver(messages);
  }

  #message(text, { isKeyed, ...naming }) {
    const { number, protocol, thread } = this.#brief;
    const id = `message-${number}-${this.#messages++}`;
    // On A2A the message's id is the key, for all but the first message to an agent that is not durable.
    const hasKey = protocol === "a2a" ? naming.question !== undefined || this.#world.settings.durable : isKeyed;
    this.#lastText = text;
    return { text, id, key: hasKey ? id : undefined, thread, ...naming };
  }

  /** Sends each message, some of them several times at once, and all again until a call shows the run. */
  async #deliver(messages) {
    const random = this.#random;
    const [{ key, isNamed }] = messages;
    // A copy that has no key and no name is known as one only until the conversation goes on, so it is waited for.
    const mayComeLate = key !== undefined || isNamed;
    if (mayComeLate && random.chance(0.15)) this.#later(3000, () => this.#send(messages[0], true));
    for (let tries = 0; tries < MOST_TRIES; tries++) {
      const copies = messages.flatMap((message) => Array(random.pick([1, 1, 1, 2, 3])).fill(message));
      const sends = copies.map((message, index) =>
        sleep(index && random.between(0, 300)).then(() => this.#send(message, mayComeLate)),
      );
      const replies = (await Promise.all(sends)).map(({ seen }) => seen);
      const rank = ({ state }) => PROGRESS.indexOf(state);
      const [furthest] = replies.toSorted((a, b) => rank(b) - rank(a));
      // A client whose reply was lost on the way sends its message again, when the next question is open already.
      const isLost = furthest.state === "paused" && tries === 0 && random.chance(0.25);
      if (furthest.state && !isLost) return furthest;
      if (replies.every(({ problem }) => problem === "refused" || problem === "missing")) break;
      await sleep(random.between(200, 1500));
    }
    return undefined;
  }

  #send(message, mayLeave) {
    const random = this.#random;
    const inBackground =
      this.#brief.protocol === "responses" && random.chance(0.6) ? "background stream" : "background";
    const way = random.pick(["block", "stream", inBackground]);
    const signal = mayLeave && random.chance(0.1) ? AbortSignal.timeout(random.between(1, 300)) : undefined;
    return this.#call("send", { message: { ...message, way }, signal });
  }

  /** What others do once an id is known. */
  #attract({ id: target, state }) {
    const random = this.#random;
    const { protocol } = this.#brief;
    if (random.chance(0.15)) this.#later(200, () => this.#follow(target, this.#user));
    if (random.chance(state === "running" ? 0.15 : 0.04)) this.#later(400, () => this.#call("cancel", { target }));
    if (random.chance(0.05) && PROTOCOLS[protocol].delete) this.#later(400, () => this.#call("delete", { target }));
    if (random.chance(0.1)) this.#later(5000, () => this.#call("read", { target }));
    if (random.chance(0.15)) this.#later(100, () => this.#probe(target));
  }

  /** A follower of a paused run waits for the next turn, which may never come. */
  #follow(target, user) {
    return this.#call("follow", { target, user, signal: AbortSignal.timeout(this.#random.between(50, 8000)) });
  }

  /** Another user tries to reach the run. */
  #probe(target) {
    const user = this.#random.pick(this.#world.users.filter((other) => other !== this.#user));
    const action = this.#random.pick(Object.keys(PROTOCOLS[this.#brief.protocol]).filter((name) => name !== "fold"));
    if (action === "follow") return this.#follow(target, user);
    if (action !== "send") return this.#call(action, { target, user });
    const question = this.#question ?? { id: target, questionId: "none" };
    const message = { text: "yes", id: "probe", thread: "probes", way: "block", question, isNamed: true };
    return this.#call("send", { message, user });
  }

  #later(mostMilliseconds, act) {
    this.#beside.push(sleep(this.#random.between(0, mostMilliseconds)).then(act));
  }

  #call(action, { user = this.#user, ...rest }) {
    const { fleet, record } = this.#world;
    const { number: job, protocol, thread, isCrowded } = this.#brief;
    // A gateway soon notices a host that does not answer, but not at once.
    const troubled = this.#random.chance(0.02) ? [...fleet.inCondition("frozen"), ...fleet.inCondition("leaving")] : [];
    const host = this.#random.pick([...fleet.inCondition("up"), ...troubled]);
    const isProbe = user !== this.#user;
    const onSeen = isProbe ? undefined : (seen) => this.#notice(seen);
    return call({ job, thread, isCrowded, protocol, action, user, isProbe, host, onSeen, ...rest }, record.calls);
  }

  #notice(seen) {
    if (seen.state === "paused") this.#question = seen;
    if (!seen.id || this.#ids.has(seen.id)) return;
    this.#ids.add(seen.id);
    this.#attract(seen);
  }
}
