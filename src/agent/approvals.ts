// The caller's yeses in one entry into a run. Only they let a call through to a toolbox's tool that needs approval.
import { isDeepStrictEqual } from "node:util";
import { type Approval, guardToolboxes } from "../index.js";

/** A yes covers one call, with the input that the caller saw. */
export class Approvals {
  readonly #unused: Approval[] = [];

  add(yes: Approval): void {
    this.#unused.push(yes);
  }

  has(call: Approval): boolean {
    return this.#unused.some((yes) => isSame(yes, call));
  }

  /** Uses up a yes to this call, and tells whether there was one. */
  take(call: Approval): boolean {
    return this.#take((yes) => isSame(yes, call));
  }

  /** Runs the framework. Outside a tool, a yes must name the toolbox's tool, perhaps after `server__`. */
  guard<Result>(work: () => Result): Result {
    return guardToolboxes((sent) => this.#takeFor(sent), work);
  }

  /** Runs a tool. A yes to it covers a toolbox's tool of any name, since tools are renamed and wrapped. */
  guardTool<Result>(call: Approval, work: () => Result): Result {
    let hasYes = this.take(call);
    return guardToolboxes((sent) => {
      if (!hasYes || !includes(sent.input, call.input)) return this.#takeFor(sent);
      hasYes = false;
      return true;
    }, work);
  }

  #takeFor({ name, input }: Approval): boolean {
    return this.#take((yes) => `__${yes.name}`.endsWith(`__${name}`) && includes(input, yes.input));
  }

  #take(matches: (yes: Approval) => boolean): boolean {
    const index = this.#unused.findIndex(matches);
    return index >= 0 && this.#unused.splice(index, 1).length > 0;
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
