import { StringDecoder } from "node:string_decoder";
import { shorten } from "./recent.js";

/** Splits bytes into lines as they arrive. Unlike `readline` it holds no more of a line than `maxLength`. */
export class Lines {
  readonly #decoder = new StringDecoder();
  readonly #maxLength: number;
  readonly #onLine: (line: string) => void;
  #rest = "";

  constructor(maxLength: number, onLine: (line: string) => void) {
    this.#maxLength = maxLength;
    this.#onLine = onLine;
  }

  write(chunk: Buffer): void {
    const [first = "", ...others] = this.#decoder.write(chunk).split("\n");
    if (this.#rest.length <= this.#maxLength) this.#rest += first;
    for (const next of others) {
      this.flush();
      this.#rest = next;
    }
  }

  /** Ends the line that is under way. Empty lines are left out. */
  flush(): void {
    const line = shorten(this.#rest.trimEnd(), this.#maxLength);
    this.#rest = "";
    if (line) this.#onLine(line);
  }
}
