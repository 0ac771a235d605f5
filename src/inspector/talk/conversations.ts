import { isRunning } from "../view.js";
import { type Conversation, isBlank, newConversation, type Parties, type Turn } from "./conversation.js";
import { deleteConversation, loadConversations, saveConversation, saveTurn } from "./saved.js";

/** The key under which a tab remembers its conversation. */
const CURRENT = "conversation";
const SAVE_MILLISECONDS = 300;

/** The list of conversations, the one that is shown, and their copies in the browser's storage. */
export class Conversations {
  /** Newest first. */
  all: Conversation[] = [];
  current: Conversation = newConversation({ agent: "", protocol: "a2a", user: "alice" });
  /** Set once the browser has refused to read or to store them. */
  problem: string | undefined;
  readonly #changed: () => void;
  /** The running turns that have been saved just now, and so wait for their next save. */
  readonly #throttled = new Set<Turn>();
  #isLeaving = false;

  constructor(changed: () => void) {
    this.#changed = changed;
    // A page that is left breaks its own connections, which says nothing about their turns.
    addEventListener("beforeunload", () => {
      for (const turn of this.#throttled) this.#store(() => saveTurn(turn));
      this.#isLeaving = true;
      setTimeout(() => (this.#isLeaving = false), 1000);
    });
  }

  async load(): Promise<void> {
    const saved = await loadConversations().catch((error) => this.#refused(error));
    this.all = (saved ?? []).sort((a, b) => b.usedAt - a.usedAt);
    const remembered = this.all.find(({ id }) => id === sessionStorage.getItem(CURRENT));
    this.current = remembered ?? this.all[0] ?? this.current;
    if (this.all.length === 0) this.all = [this.current];
  }

  open(conversation: Conversation): void {
    const left = this.current;
    this.current = conversation;
    if (!this.all.includes(conversation)) this.all.unshift(conversation);
    if (left !== conversation && isBlank(left)) this.remove(left);
    this.edit({});
  }

  /** Begins another conversation between the same parties. */
  begin(): void {
    if (!isBlank(this.current))
      this.open({ ...newConversation(this.current), isBackground: this.current.isBackground });
  }

  /** Goes to the latest conversation of other parties. A draft that has no conversation yet comes along. */
  switchTo(change: Partial<Parties>): void {
    const left = this.current;
    const { agent, protocol, user } = { ...left, ...change };
    const isMatch = (each: Conversation) => each.agent === agent && each.protocol === protocol && each.user === user;
    const next = this.all.find(isMatch) ?? {
      ...newConversation({ agent, protocol, user }),
      isBackground: left.isBackground,
    };
    if (left.turns.length === 0 && next !== left && next.draft === "" && next.files.length === 0) {
      Object.assign(next, { draft: left.draft, files: left.files });
      Object.assign(left, { draft: "", files: [] });
    }
    this.open(next);
  }

  edit(change: Partial<Pick<Conversation, "draft" | "files" | "isBackground">>, conversation = this.current): void {
    Object.assign(conversation, change);
    sessionStorage.setItem(CURRENT, this.current.id);
    this.#store(() => saveConversation(conversation));
  }

  remove(conversation: Conversation): void {
    this.all = this.all.filter((each) => each !== conversation);
    this.#store(() => deleteConversation(conversation));
    if (conversation === this.current) this.open(newConversation(conversation));
  }

  /** Stores a turn that has changed. One that is streaming is stored a few times a second. */
  saveTurn(conversation: Conversation, turn: Turn): void {
    const save = () => {
      if (!this.all.includes(conversation)) return;
      conversation.usedAt = Math.max(conversation.usedAt, turn.sentAt);
      this.#store(() => Promise.all([saveConversation(conversation), saveTurn(turn)]));
    };
    if (!isRunning(turn.state) || !turn.reply) save();
    else if (!this.#throttled.has(turn)) {
      this.#throttled.add(turn);
      setTimeout(() => this.#throttled.delete(turn) && save(), SAVE_MILLISECONDS);
    }
    this.#changed();
  }

  #store(write: () => Promise<unknown>): void {
    if (!this.#isLeaving) write().catch((error) => this.#refused(error));
    this.#changed();
  }

  #refused(error: unknown): undefined {
    this.problem = `The browser does not store conversations, so a reload would lose them. ${error}`;
    this.#changed();
  }
}
