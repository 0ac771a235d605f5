// What a message is: a retry, an answer or new input. Clients repeat requests by themselves, and a repeated "yes" must
// never approve the next thing.
import { KeyedQueue } from "../foundry/keyed-queue.js";
import { currentScope } from "../host/context.js";
import type { HostServices } from "../host/protocol.js";
import { type ConversationItem, Conversations } from "./conversations.js";
import type { Driver } from "./driver.js";
import { Engine, type NewTurn, newAddress } from "./engine.js";
import {
  addressIn,
  type Entry,
  isSameMessage,
  type Link,
  type Question,
  type Shapes,
  type TurnEnd,
  type TurnStart,
} from "./entries.js";
import { RunError } from "./errors.js";
import { ifGone } from "./finder.js";
import { ending, type Follower, follow } from "./following.js";
import { digestOf, newPage } from "./log.js";
import type { Run, Turn } from "./run.js";
import type { TurnTerms } from "./worker.js";

/** A caller's message, in terms that no protocol owns. */
export interface Submission<T extends Shapes> {
  /** The protocol's name for the turn. */
  id: string;
  request: T["request"];
  local: T["local"];
  /** A retry key, and what else than the message must be the same in a retry. */
  key?: { value: string; names?: unknown } | undefined;
  /** The id of the question that the message names. */
  answers?: string | undefined;
  /** That question's run, if the protocol has read it already. */
  run?: Run<T> | undefined;
  /** The conversation whose open question an unnamed message answers. */
  conversation?: string | undefined;
  /** The conversation is known to have no question, so it is not read. */
  isNewConversation?: boolean | undefined;
  terms: TurnTerms;
}

export interface Submitted<T extends Shapes> {
  turn: Turn<T>;
  /** `joined`: an earlier request made the turn. `copy`: the message is the one that led to the turn's open question. */
  as: "new" | "joined" | "copy";
}

/** A run that is paused outside any log, as the entries that lead to its question. */
export interface Pause<T extends Shapes> {
  turn: Pick<Submission<T>, "id" | "request" | "conversation">;
  question: T["question"];
}

export interface RunsOptions<T extends Shapes> extends Driver<T> {
  /** Whether `findTurn` is used, which takes one more item for each stored turn. */
  findsTurns?: boolean;
  /** Whether callers answer this question by repeating the message that led to it. */
  isAnsweredByCopy?(question: T["question"]): boolean;
  /** Reads a pause that release 0.1 left in a conversation's item. */
  readPause?(value: object, conversation: string): Pause<T>;
}

const RELEASED_CLAIM_MILLISECONDS = 30_000;
const SMALL_ANSWER_BYTES = 16 * 1024;

/** The runs of one agent on one protocol. */
export class Runs<T extends Shapes> {
  readonly engine: Engine<T>;
  readonly #options: RunsOptions<T>;
  readonly #conversations: Conversations;
  readonly #keys = new KeyedQueue();

  constructor(host: HostServices, options: RunsOptions<T>) {
    this.#options = options;
    this.#conversations = new Conversations([options.agent, options.protocol]);
    this.engine = new Engine(host, options, {
      beforeLog: (turn) => this.#linkTurn(turn),
      claimConversation: (run, question) => this.#claimConversation(run, question),
    });
  }

  /** Starts or joins the turn of a message. It throws a `RunError` for a message that can have none. */
  submit(submission: Submission<T>): Promise<Submitted<T>> {
    const key = submission.terms.log === "never" ? undefined : submission.key;
    const start = turnStart(submission);
    if (!key) return this.#submit(submission, start, undefined);
    const address = digestOf(["key", key.value]).slice(0, 32);
    start.keyDigest = digestOf([start.request.message, key.names]);
    // In one process a retry waits for the first request, so that it does not begin a record in vain.
    return this.#keys.run(`${address} ${currentScope().ids.userId}`, () => this.#submit(submission, start, address));
  }

  follow(run: Run<T>, from: number, follower: Follower): AsyncGenerator<Entry<T>[]> {
    return follow(this.engine, run, from, follower);
  }

  ending(turn: Turn<T>, follower: Follower): Promise<TurnEnd<T> | undefined> {
    return ending(this.engine, turn, follower);
  }

  /** Call this when the request that began a turn is over. */
  callerLeft(turn: Turn<T>): void {
    if (!turn.end) turn.run.worker?.callerLeft();
  }

  /** The caller's stored turn that has this id. */
  async findTurn(id: string): Promise<Turn<T> | undefined> {
    const [link] = (await this.engine.logs.first(turnAddress(id)))?.entries ?? [];
    const run = link?.type === "link" ? await this.engine.find(link.to, link.runId) : undefined;
    const asker = run && (await this.engine.askerFor(run));
    return asker ? asker.turns[0] : run?.turns.findLast(({ start }) => start.id === id);
  }

  /** Makes a pause a run. The name must follow from the pause, so that all who adopt it get the same run. */
  adopt(name: unknown, { turn, question: body }: Pause<T>): Promise<Run<T>> {
    const address = digestOf(["adopted", name]).slice(0, 32);
    const question: Question<T> = { type: "question", id: `${address}.0`, at: Date.now(), body, outputBytes: 0 };
    return this.engine.adopt(address, turnStart(turn), question);
  }

  /** The run that asked last in a conversation, whatever has become of it since. Unless it `adopts`, it writes nothing. */
  async lastToAsk(conversation: string, adopts: boolean): Promise<Run<T> | undefined> {
    const item = await (adopts ? this.#readConversation(conversation) : this.#conversations.get(conversation));
    return item?.value.run === undefined ? undefined : this.engine.find(item.value.run);
  }

  /** Makes a paused run the one that a conversation's next message answers, unless the conversation has had one. */
  async claim(conversation: string, run: Run<T>): Promise<void> {
    await this.#conversations.point(conversation, undefined, run.address);
  }

  async #submit(submission: Submission<T>, start: TurnStart<T>, key: string | undefined): Promise<Submitted<T>> {
    const { local, terms, conversation, isNewConversation } = submission;
    // Each lost race means that somebody else has made progress, so this ends.
    for (;;) {
      let question = submission.answers;
      const first = key && (await this.engine.logs.first(key));
      if (first) {
        const run = await this.engine.open(key, first);
        const earlier = run?.turns[0]?.start ?? (first.entries[0] as Link);
        if (earlier.keyDigest !== start.keyDigest) throw new RunError("IDEMPOTENCY_CONFLICT");
        if (run) return { turn: run.turns[0] as Turn<T>, as: "joined" };
        question = (earlier as Link).to;
      }
      if (question === undefined && conversation !== undefined && !isNewConversation) {
        const found = await this.#readUnnamed(conversation, start, key !== undefined);
        if (typeof found === "object") return found;
        question = found;
      }
      const isKept = terms.log !== "never" && (key !== undefined || question !== undefined || this.#options.durable);
      const next = {
        start,
        local,
        terms: isKept ? { ...terms, log: "at once" as const, outlivesCaller: true } : terms,
      };
      if (question === undefined) {
        const turn = await this.engine.begin(key ?? newAddress(), next);
        if (turn) return { turn, as: "new" };
      } else if (
        !key ||
        first ||
        (await this.#linkKey(key, { type: "link", to: question, keyDigest: start.keyDigest }))
      ) {
        return this.#answer(question, next, submission.run);
      }
    }
  }

  /** What a message without a name is in its conversation: a turn to join, the id of a question to answer, or new input. */
  async #readUnnamed(
    conversation: string,
    start: TurnStart<T>,
    hasKey: boolean,
  ): Promise<Submitted<T> | string | undefined> {
    const item = await this.#readConversation(conversation);
    if (!item) return undefined;
    const repeated = this.#options.findsTurns ? await this.findTurn(start.id).catch(ifGone) : undefined;
    // Some clients reuse one id, so the input of a run that is over counts as new.
    const isOpen = repeated && (repeated.index > 0 || repeated.run.phase !== "ended");
    if (isOpen && isSameMessage(repeated.start, start)) return { turn: repeated, as: "joined" };
    if (item.value.run === undefined) return undefined;

    const leave = () => this.#conversations.point(conversation, item, undefined);
    let run: Run<T> | undefined;
    try {
      run = await this.engine.settled(await this.engine.find(item.value.run));
    } catch (error) {
      if (!(error instanceof RunError)) throw error;
      if (error.code === "RUN_DELETED") return void (await leave());
    }
    if (!run) {
      await leave();
      throw new RunError("RUN_EXPIRED");
    }
    const turn = run.lastTurn;
    const isCopy = !hasKey && isSameMessage(turn.start, start);
    const { question } = run;
    if (question)
      return isCopy && !this.#options.isAnsweredByCopy?.(question.body) ? { turn, as: "copy" } : question.id;
    // A copy joins the answer that is running, and any other message is refused as a second answer.
    if (run.phase === "running") return turn.start.answers ?? (isCopy ? { turn, as: "joined" } : undefined);
    if (isCopy && turn.start.answers && turn.end === run.end) return { turn, as: "joined" };
    await leave();
    return undefined;
  }

  /** The same answer again joins the first. */
  async #answer(answers: string, given: NewTurn<T>, known: Run<T> | undefined): Promise<Submitted<T>> {
    if (given.terms.log === "never") throw new RunError("NOT_STORED");
    const address = addressIn(answers);
    const run = await this.engine.settled(known?.address === address ? known : await this.engine.find(address));
    if (!run) throw new RunError("RUN_EXPIRED");
    const next = { ...given, start: { ...given.start, answers, size: JSON.stringify(given.start.request).length } };
    for (;;) {
      const same = run.turns.findLast(({ start }) => start.answers === answers && isSameMessage(start, next.start));
      if (same) return { turn: same, as: "joined" };
      if (run.question?.id !== answers) throw new RunError("ALREADY_ANSWERED");
      checkRoom(run, next.start.size, this.engine.host.limits.bufferedBytes);
      const turn = await this.engine.resume(run, next);
      if (turn) return { turn, as: "new" };
    }
  }

  /** A pause of release 0.1 is adopted by replacing its item, with its ETag, so that an old sandbox cannot answer it too. */
  async #readConversation(conversation: string): Promise<ConversationItem | undefined> {
    for (;;) {
      const item = await this.#conversations.get(conversation);
      if (item?.value.question === undefined || !this.#options.readPause) return item;
      const isClaimed = Boolean(item.tags.claimed);
      const age = Number(item.observedAt ?? Date.now()) - Number(item.updatedAt);
      if (isClaimed && age < RELEASED_CLAIM_MILLISECONDS) throw new RunError("ALREADY_ANSWERED");
      // A claim that was left behind may be that of an answer which has run, so it counts as one.
      const pause = isClaimed ? undefined : this.#options.readPause(item.value, conversation);
      const run = pause && (await this.adopt([item.key, item.etag], pause));
      await this.#conversations.point(conversation, item, run?.address);
    }
  }

  async #claimConversation(run: Run<T>, question: Question<T>): Promise<Question<T>> {
    const conversation = run.conversation as string;
    for (;;) {
      const item = await this.#readConversation(conversation);
      const address = item?.value.run;
      const other = address && address !== run.address ? await this.engine.find(address).catch(ifGone) : undefined;
      if (other && other.phase !== "ended") return this.#questionOfTwin(run, other);
      // A later question writes the item again, so that it does not expire while the question is open.
      if (await this.#conversations.point(conversation, item, run.address)) return question;
    }
  }

  /** A request that was sent twice before either could be found gets the first one's question. Any other is refused. */
  async #questionOfTwin(run: Run<T>, other: Run<T>): Promise<Question<T>> {
    const [own, twin] = [run.lastTurn, other.turns[0] as Turn<T>];
    const isTwin = own.index === 0 && !own.start.keyDigest && isSameMessage(own.start, twin.start);
    const end = isTwin ? await this.ending(twin, { closed: false }) : undefined;
    if (end?.type === "question") return end;
    throw new RunError("ALREADY_PAUSED");
  }

  async #linkKey(address: string, link: Link): Promise<boolean> {
    const page = newPage<T>([link]);
    return (await this.engine.logs.create({ address, runId: "" }, 0, page)) === page;
  }

  async #linkTurn({ start, run }: Turn<T>): Promise<void> {
    if (!this.#options.findsTurns) return;
    await this.engine.logs.overwrite({ address: turnAddress(start.id), runId: "" }, 0, {
      type: "link",
      to: run.address,
      runId: run.runId,
    });
  }
}

export function turnStart<T extends Shapes>(sent: Pause<T>["turn"] & { answers?: string | undefined }): TurnStart<T> {
  const { id, request, conversation, answers } = sent;
  const { correlationId, sessionId } = currentScope().ids;
  return { type: "turn", id, at: Date.now(), answers, conversation, correlationId, sessionId, request };
}

/** A run is read whole, so all its answers must fit in memory. One large answer always does, and so do small ones. */
function checkRoom<T extends Shapes>({ turns }: Run<T>, size: number, limit: number): void {
  const earlier = turns.reduce((total, { start }) => total + (start.size ?? 0), 0);
  if (earlier + size <= limit || Math.min(earlier, size) <= SMALL_ANSWER_BYTES) return;
  const message = `With this one, the run's answers are over the limit of ${limit} bytes (limits.bufferedBytes). Send a shorter one.`;
  throw new RunError("ANSWERS_TOO_LARGE", message);
}

function turnAddress(id: string): string {
  return digestOf(["turn", id]);
}
