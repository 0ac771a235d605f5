// A model test: a run's process dies at each of its writes in turn, and its caller repeats the request on another host.
import { describe, expect, test } from "vitest";
import { ALL_WAYS, startRuns } from "./ways.ts";

/** Decides, for each write, whether the process dies just before or just after storage has applied it. */
const SEED = Number(process.env.FUZZ_SEED ?? 1);
const UNBROKEN = ["One?", "Two?", "first second"];

/** One run, by a user of its own. Once it has crashed, storage refuses all that its first host asks for it. */
class Play {
  isDead = false;
  writes = 0;
  replies = [];
  executions = [];

  constructor(crashAt, { faults }) {
    this.name = `write-${crashAt}`;
    const isOwn = ({ headers }) =>
      headers["x-client-correlation-id"] === this.name && headers["x-agent-foundry-call-id"] === this.callId;
    const crash = () => (this.isDead = true);
    // Requests for a store's settings are shared between callers.
    const isShared = ({ path }) => /^state_stores\/[^/]+$/.test(path);
    faults.inject({
      when: (request) => this.isDead && isOwn(request) && !isShared(request),
      status: 400,
      times: Number.POSITIVE_INFINITY,
    });
    faults.inject({
      when: (request) => isOwn(request) && request.method !== "GET" && ++this.writes === crashAt,
      ...((SEED + crashAt) % 2 ? { before: crash, status: 400 } : { before: crash, loseReply: true }),
    });
  }

  /** Sends the messages that have no reply yet. A reply of a dead process never arrives. */
  async goOn(host, isFirstHost) {
    this.callId ??= host.services.callIdFor(this.name);
    const headers = {
      "x-client-correlation-id": this.name,
      ...(isFirstHost && { "x-agent-foundry-call-id": this.callId }),
    };
    while (this.replies.length < 3 && this.replies.at(-1)?.state !== "failed") {
      const { length } = this.replies;
      const after = this.replies.at(-1) ?? { conversation: this.name };
      const reply = await host
        .as(this.name)
        .send([this.name, "first", "second"][length], { after, key: `${length}`, headers });
      if (isFirstHost && this.isDead) return;
      this.replies.push(reply);
    }
  }
}

function agentFor(plays, isFirstHost) {
  return {
    async *run(name, { step, ask }) {
      const play = plays.get(name);
      const work = (what, value) =>
        step(what, ({ key }) => {
          if (!isFirstHost || !play.isDead) play.executions.push(`${what} ${key}`);
          return value;
        });
      await work("read");
      const first = await work("one", await ask("One?"));
      const second = await ask("Two?");
      yield `${first} `;
      yield await work("two", second);
    },
  };
}

describe.each(ALL_WAYS)("%s", (way) => {
  test.each([true, false])("a crash at any write loses nothing and repeats nothing (durable: %s)", async (durable) => {
    const plays = new Map();
    const first = await startRuns("hosted", way, { ...agentFor(plays, true), durable }, { leaseSeconds: 600 });
    function play(crashAt) {
      const made = new Play(crashAt, first.services);
      plays.set(made.name, made);
      return made;
    }
    // The first run creates the stores, and the second counts the writes.
    await play(-1).goOn(first, true);
    const unbroken = play(0);
    await unbroken.goOn(first, true);
    expect([unbroken.replies.map(({ text }) => text), unbroken.writes > 8]).toEqual([UNBROKEN, true]);

    const crashed = Array.from({ length: unbroken.writes }, (_, index) => play(index + 1));
    await Promise.all(crashed.map((each) => each.goOn(first, true)));
    await first.host.close();
    first.services.clock.advance(601);
    const second = await first.again(agentFor(plays, false));
    await Promise.all(crashed.map((each) => each.goOn(second, false)));

    for (const { name, isDead, replies, executions } of crashed) {
      const where = `${name}, seed ${SEED}`;
      const isLost = !durable && replies.at(-1).code === "WORKER_LOST";
      const texts = replies.slice(0, isLost ? -1 : undefined).map(({ text }) => text);
      expect([isDead, texts], where).toEqual([true, UNBROKEN.slice(0, isLost ? texts.length : undefined)]);
      // On A2A an input has a retry key only if the agent is durable.
      const counted = way === "a2a" && !durable ? executions.filter((each) => !each.startsWith("read")) : executions;
      // Only the step that was cut off may run again, and with its own key.
      expect(counted.length - new Set(counted).size, where).toBeLessThanOrEqual(durable ? 1 : 0);
      expect(new Set(counted).size, where).toBe(new Set(counted.map((each) => each.split(" ")[0])).size);
    }
  });
});
