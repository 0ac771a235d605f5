import { sandboxOf, sleep } from "../emulator.js";
import { type AgentView, type CallView, isOpen, isPaused, isRunning, type Overview } from "../view.js";
import { Card } from "./card.js";
import { askingTurn, type Conversation, runningTurn, type Turn } from "./conversation.js";
import type { Conversations } from "./conversations.js";
import type { Exchange } from "./gateway.js";
import { cancelTurn, endsWithItsCaller, followTurn, takeTurn } from "./lifecycle.js";

/** How long an agent has to report that a turn has ended with its connection. */
const CONFIRM_MILLISECONDS = 1500;
const UNCONFIRMED = "The page hung up, and the agent has not said that the turn ended. A durable run goes on.";

/** Runs the turns of all conversations, and keeps them in line with what the emulator has seen. */
export class Talk {
  readonly #conversations: Conversations;
  readonly #changed: () => void;
  readonly #cards = new Map<string, Card>();
  /** The turns whose reply is being read. */
  readonly #open = new Map<Turn, AbortController>();
  /** The latest news that each turn has been followed for. */
  readonly #followedFor = new WeakMap<Turn, string>();
  #overview: Overview;

  constructor(conversations: Conversations, overview: Overview, changed: () => void) {
    this.#conversations = conversations;
    this.#overview = overview;
    this.#changed = changed;
  }

  cardOf(agent: string): Card {
    const card = this.#cards.get(agent) ?? new Card(this.#changed);
    this.#cards.set(agent, card);
    return card;
  }

  /** Takes the emulator's latest state. */
  observe(overview: Overview): void {
    this.#overview = overview;
    for (const conversation of this.#conversations.all) {
      for (const turn of conversation.turns) {
        if (turn.instance === overview.instance) this.#observeTurn(conversation, turn);
        else this.#open.get(turn)?.abort();
      }
    }
  }

  /** Sends a message, as the answer to the open question if there is one. */
  send(conversation: Conversation, sent: string, files: File[]): Turn {
    const { instance } = this.#overview;
    const answers = askingTurn(conversation, instance)?.reply;
    const { id: conversationId, isBackground } = conversation;
    const message = {
      id: crypto.randomUUID(),
      conversationId,
      instance,
      sentAt: Date.now(),
      sent,
      files,
      isBackground,
    };
    const turn: Turn = { ...message, state: "sending", interruptions: [] };
    conversation.turns.push(turn);
    this.#conversations.saveTurn(conversation, turn);
    void this.#read(conversation, turn, (exchange) => takeTurn(exchange, answers));
    return turn;
  }

  follow(conversation: Conversation, turn: Turn): void {
    if (!this.#open.has(turn)) void this.#read(conversation, turn, followTurn);
  }

  /** Cancels the turn that is running or asking. The conversation takes another message at once. */
  async cancel(conversation: Conversation): Promise<void> {
    const { instance } = this.#overview;
    const turn = runningTurn(conversation, instance) ?? askingTurn(conversation, instance);
    if (!turn) return;
    const exchange = this.#exchange(conversation, turn, new AbortController().signal);
    if (endsWithItsCaller(exchange)) return this.#hangUp(exchange);
    turn.isCanceling = true;
    exchange.changed();
    await cancelTurn(exchange).catch((error: Error) => {
      if (isOpen(turn.state)) turn.remark = `It could not be canceled. ${error.message}`;
    });
    turn.isCanceling = false;
    exchange.changed();
  }

  async #hangUp(exchange: Exchange): Promise<void> {
    const { turn } = exchange;
    this.#open.get(turn)?.abort();
    Object.assign(turn, { state: "canceled", hasHungUp: true });
    exchange.changed();
    await sleep(CONFIRM_MILLISECONDS);
    const call = this.#callOf(turn);
    if (!call?.sessionId || call.outcome) return;
    const isCanceled =
      turn.reply?.taskId &&
      (await cancelTurn(exchange).then(
        () => true,
        () => false,
      ));
    if (!isCanceled) turn.remark = UNCONFIRMED;
    exchange.changed();
  }

  #observeTurn(conversation: Conversation, turn: Turn): void {
    const isUnsettled = isRunning(turn.state) || turn.state === "lost" || turn.hasHungUp;
    if (!isUnsettled && turn !== askingTurn(conversation, turn.instance)) return;
    const call = this.#callOf(turn);
    if (call && (turn.callId !== call.id || turn.sessionId !== call.sessionId)) {
      Object.assign(turn, { callId: call.id, sessionId: call.sessionId });
      this.#conversations.saveTurn(conversation, turn);
    }
    if (isRunning(turn.state) || turn.state === "lost") this.#watchSandbox(conversation, turn);
    const news = this.#open.has(turn) ? undefined : this.#newsOf(turn, call);
    if (news === undefined || news === this.#followedFor.get(turn)) return;
    this.#followedFor.set(turn, news);
    if (turn.hasHungUp && call?.outcome === news)
      Object.assign(turn, { state: news, hasHungUp: false, remark: undefined });
    // The reply may have broken off before it gave the id.
    if (call?.turnId && !turn.reply) turn.reply = { state: "working", parts: [], taskId: call.turnId };
    this.follow(conversation, turn);
  }

  /** A reason to ask after a turn whose reply is not open: a reload, another state, or a new process for a lost turn. */
  #newsOf(turn: Turn, call: CallView | undefined): string | undefined {
    if (isRunning(turn.state)) return "reloaded";
    const task = this.#overview.tasks.find(
      ({ id, user }) => id === turn.reply?.taskId && user === (call?.user ?? user),
    );
    const state = task?.state ?? (isPaused(turn.state) ? undefined : call?.outcome);
    if (state && state !== turn.state && !isRunning(state)) return state;
    return turn.state === "lost" && turn.interruptions.length > 0 ? turn.processStartedAt?.toString() : undefined;
  }

  #watchSandbox(conversation: Conversation, turn: Turn): void {
    const sandbox = sandboxOf(this.#overview, conversation.agent, turn.sessionId);
    const startedAt = sandbox?.status === "running" ? sandbox.startedAt : undefined;
    if (startedAt === turn.processStartedAt || sandbox?.status === "stopping") return;
    const reason = (!sandbox?.pid && sandbox?.reason) || "";
    if (turn.processStartedAt)
      turn.interruptions.push({ at: reason ? Date.now() : (sandbox?.startedAt ?? Date.now()), reason });
    turn.processStartedAt = startedAt;
    this.#conversations.saveTurn(conversation, turn);
  }

  #callOf({ id }: Turn): CallView | undefined {
    // The oldest, since a copy of the request has the same header.
    return this.#overview.calls.findLast(({ clientRequestId }) => clientRequestId === id);
  }

  async #read(conversation: Conversation, turn: Turn, read: (exchange: Exchange) => Promise<void>): Promise<void> {
    const controller = new AbortController();
    const exchange = this.#exchange(conversation, turn, controller.signal);
    this.#open.set(turn, controller);
    await read(exchange);
    this.#open.delete(turn);
    exchange.changed();
    this.observe(this.#overview);
  }

  #exchange(conversation: Conversation, turn: Turn, signal: AbortSignal): Exchange {
    const agent = this.#overview.agents.find(({ name }) => name === conversation.agent) as AgentView;
    const streams = () => {
      const card = this.cardOf(agent.name);
      card.follow(agent, 0);
      return card.streams();
    };
    const changed = () => this.#conversations.saveTurn(conversation, turn);
    return { agent, user: conversation.user, conversation, turn, streams, signal, changed };
  }
}
