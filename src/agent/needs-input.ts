/** What `run` returns to pause. Only `needsInput()` makes one, so a caller's echoed JSON cannot pass for it. */
export class NeedsInput {
  readonly status = "input_required";
  readonly question: string;
  // Without a private member, TypeScript would accept a plain object of the same shape.
  declare private readonly brand: never;

  constructor(question: string) {
    this.question = question;
  }
}

/**
 * Pauses the agent until the caller answers. `run` is then called with the same input and `context.resumed`.
 *
 * @example
 * if (!context.resumed) return needsInput("Deploy to production?");
 */
export function needsInput(question: string): NeedsInput {
  if (typeof question !== "string" || !question.trim()) throw new TypeError("needsInput() needs the question as text.");
  return new NeedsInput(question);
}
