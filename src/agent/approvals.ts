// The caller's yeses in one entry into a run. Only they let a call through to a toolbox's tool that needs approval.
import { AsyncLocalStorage } from "node:async_hooks";
import { isDeepStrictEqual } from "node:util";
import type { Approval } from "./questions.js";

type Guard = (call: Approval) => boolean;

const guards = new AsyncLocalStorage<Guard>();

/**
 * Runs code whose calls of a toolbox's tools that are marked `require_approval: always` are sent only if `isApproved`
 * says so, whatever `approve()` has got a yes to. The others throw. The innermost guard decides.
 */
export function guardToolboxes<Result>(isApproved: (call: Approval) => boolean, work: () => Result): Result {
  return guards.run(isApproved, work);
}

/** What decides about a marked call that is made here. Outside an agent's turn nobody can be asked. */
export function currentGuard(approvals: Approvals | undefined): Guard | undefined {
  return guards.getStore() ?? (approvals && ((call) => approvals.admit(call)));
}

/** What `approve()` has got a yes to. A yes covers one call, with the input that the caller saw. */
export class Approvals {
  readonly #unused: Approval[] = [];
  /** Those that a running tool may still spend on a toolbox. */
  readonly #passedOn = new Set<Approval>();
  readonly #onUsed: (yes: Approval) => void;

  /** @internal */
  constructor(onUsed: (yes: Approval) => void) {
    this.#onUsed = onUsed;
  }

  /** @internal */
  add(yes: Approval): void {
    this.#unused.push(yes);
  }

  /** Whether there is a yes to this call that has not been used. */
  has(call: Approval): boolean {
    return this.#unused.some((yes) => isSame(yes, call));
  }

  /** Uses up a yes to this call, and tells whether there was one. */
  take(call: Approval): boolean {
    return this.#take((yes) => isSame(yes, call)) !== undefined;
  }

  /** Uses up the yes to a tool, and runs it. That yes covers a toolbox's tool of any name, since tools are wrapped. */
  runTool<Result>(call: Approval, work: () => Result): Result {
    const yes = this.#take((each) => isSame(each, call));
    if (yes) this.#passedOn.add(yes);
    return guardToolboxes((sent) => {
      if (!yes || !includes(sent.input, call.input) || !this.#passedOn.delete(yes)) return this.admit(sent);
      this.#onUsed(yes);
      return true;
    }, work);
  }

  /** @internal Outside a tool, a yes must name the toolbox's tool, perhaps after `server__`. */
  admit({ name, input }: Approval): boolean {
    return this.#take((yes) => `__${yes.name}`.endsWith(`__${name}`) && includes(input, yes.input)) !== undefined;
  }

  /** @internal A step that is replayed had used this yes. */
  replayUse(used: Approval): void {
    const passedOn = [...this.#passedOn].find((yes) => isSame(yes, used));
    if (passedOn) this.#passedOn.delete(passedOn);
    else this.take(used);
  }

  #take(matches: (yes: Approval) => boolean): Approval | undefined {
    const index = this.#unused.findIndex(matches);
    const [yes] = index < 0 ? [] : this.#unused.splice(index, 1);
    if (yes) this.#onUsed(yes);
    return yes;
  }
}

function isSame(a: Approval, b: Approval): boolean {
  return a.name === b.name && isDeepStrictEqual(a.input, b.input);
}

/** Code may add fields, such as defaults, and frameworks drop the nulls that a strict schema makes a model write. */
function includes(sent: unknown, approved: unknown): boolean {
  if (typeof approved !== "object") return sent === approved;
  if (Array.isArray(approved) && Object(sent).length !== approved.length) return false;
  if (approved === null) return sent === null || sent === undefined;
  return Object.entries(approved).every(([key, value]) => includes(Object(sent)[key], value));
}
