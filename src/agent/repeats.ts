import { type StoredOutput, textIn } from "./output.js";

/** Output that earlier turns have sent, and that the code is expected to give again, in pieces of any size. */
export class Repeats {
  #text = "";
  #taken = 0;
  /** How often each output other than text is still expected, by its JSON. */
  readonly #others = new Map<string, number>();

  add(outputs: StoredOutput[]): void {
    this.#text += textIn(outputs);
    for (const output of outputs) if (typeof output !== "string") this.#count(JSON.stringify(output), 1);
  }

  /** Whether this output is a repeat. */
  take(output: StoredOutput): boolean {
    if (typeof output !== "string") return this.#count(JSON.stringify(output), -1);
    const isRepeat = this.#text.startsWith(output, this.#taken);
    if (isRepeat) this.#taken += output.length;
    return isRepeat;
  }

  /** Text that only began like the old text, and so is new after all. */
  get mistakenText(): string {
    return this.#taken < this.#text.length ? this.#text.slice(0, this.#taken) : "";
  }

  #count(json: string, change: number): boolean {
    const count = (this.#others.get(json) ?? 0) + change;
    if (count >= 0) this.#others.set(json, count);
    return count >= 0;
  }
}
