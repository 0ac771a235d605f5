import type { Question, ReplyEvent } from "../../client/reply.js";
import { note, plain, print } from "../terminal.js";

/** Prints a turn as it arrives: the answer on standard output, and what the agent is doing on standard error. */
export class TurnPrinter {
  readonly #showsAnswer: boolean;
  readonly #stopProgress: () => void;
  #isMidLine = false;
  /** The message or artifact that was printed last. */
  #last: { id: string; text: string } | undefined;

  constructor(showsAnswer: boolean, stopProgress: () => void) {
    this.#showsAnswer = showsAnswer;
    this.#stopProgress = stopProgress;
  }

  show(event: ReplyEvent): void {
    if (event.type === "text") this.#answer(event.id, event.text);
    else if (event.type === "progress") this.#note(event.text);
    else if (event.type === "tool_call") this.#note(`Calling the tool ${event.tool.name}`);
    else if (event.type === "file") {
      const { id, url, name, mediaType } = event.file;
      this.#answer(`file ${id}`, `[file: ${url ?? name ?? mediaType ?? "unnamed"}]\n`);
    } else if (event.type === "withdrawn" && this.#last) {
      // What has been printed cannot be taken back.
      this.endLine();
      this.#last = undefined;
      note("The agent withdrew output that is printed above.");
    }
  }

  /** On Responses a question is a message, so a stream has printed it already. */
  ask({ text, schema }: Question): void {
    if (text !== this.#last?.text) this.#answer("question", text);
    this.endLine();
    if (schema && this.#showsAnswer) note(`The answer must fit this JSON Schema: ${JSON.stringify(schema)}`);
  }

  endLine(): void {
    this.#stopProgress();
    if (this.#isMidLine) print();
    this.#isMidLine = false;
  }

  #answer(id: string, text: string): void {
    if (!this.#showsAnswer || !text) return;
    if (this.#last?.id !== id) {
      this.endLine();
      this.#last = { id, text: "" };
    }
    this.#last.text += text;
    process.stdout.write(plain(text));
    this.#isMidLine = !text.endsWith("\n");
  }

  #note(text: string): void {
    if (process.stdout.isTTY) this.endLine();
    else this.#stopProgress();
    note(text);
  }
}
