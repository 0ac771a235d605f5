// One entry into an agent's `run`. Steps and questions that the log has are given from it, and the others are new.
import { AsyncLocalStorage } from "node:async_hooks";
import { setImmediate, setTimeout as sleep } from "node:timers/promises";
import { currentScope } from "../host/context.js";
import { cloneJson } from "../host/json.js";
import type { Attempt } from "../runs/driver.js";
import type { Step, TurnStart } from "../runs/entries.js";
import { digestOf } from "../runs/log.js";
import { Approvals } from "./approvals.js";
import type { StepContext, StepOptions } from "./context.js";
import { AgentError } from "./errors.js";
import { type StoredMessage, withoutAgain } from "./message.js";
import { copyJson, type StoredOutput, sizeOf } from "./output.js";
import { type Approval, CONSENT_REQUIRED, type StoredQuestion } from "./questions.js";
import { ReleaseOrder } from "./release-order.js";
import { Repeats } from "./repeats.js";
import type { AgentShapes } from "./shapes.js";
import { revivedError, storedError } from "./step-errors.js";
import { errorTypeOf, outputTracer, thrownType } from "./tracing.js";

const FIRST_RETRY_MILLISECONDS = 200;
const LONGEST_RETRY_MILLISECONDS = 30_000;

/** The question that ends a turn. */
export interface Asked {
  id: string;
  body: StoredQuestion;
}

interface RunningStep {
  replay: Replay;
  id: string;
  name: string;
  approvals: Set<Approval>;
  /** Leaves the step without an outcome, so that it runs again in the next turn. */
  drop(): void;
}

interface StoredStep {
  entry: Step;
  /** What it emitted, which a replay must give again since it does not run. */
  outputs: StoredOutput[];
  isFromEarlierTurn: boolean;
}

/** The code uses the API wrongly, so another try would not help. */
class Misuse extends TypeError {}

const runningStep = new AsyncLocalStorage<RunningStep>();

/** A paused run is entered again, so code that waits at a question never goes on, and no `catch` can undo the pause. */
const never = () => new Promise<never>(() => {});

/** The entry that the calling code belongs to, if that is an agent's. */
export function currentReplay(): Replay | undefined {
  const { replay } = currentScope();
  return replay instanceof Replay ? replay : undefined;
}

/** The steps and answers of an entry. */
class Ledger {
  readonly steps = new Map<string, StoredStep>();
  readonly answers = new Map<string, StoredMessage>();
  readonly order = new ReleaseOrder();
  readonly occurrences = new Map<string, number>();
  readonly runningNames = new Set<string>();
}

export class Replay {
  readonly approvals: Approvals = new Approvals((yes) => this.#currentStep()?.approvals.add(yes));
  /** The latest answer to `needsInput()`. */
  readonly returned: { question: string; answer: StoredMessage } | undefined;
  /** All text and drafts of this entry, and the text that went out in this turn. */
  wholeText = "";
  sentText = "";
  /** Whether there was anything for the caller, other than progress. */
  hasOutput = false;
  readonly #attempt: Attempt<AgentShapes>;
  readonly #traceOutput: ReturnType<typeof outputTracer>;
  #madeLedger: Ledger | undefined;
  /** Until the code has passed this answer, or reached this step, its output was sent in an earlier turn. */
  #mutedUntil: string | undefined;
  #muted: StoredOutput[] = [];
  /** Set after a consent link that came outside a step, where the code has no place to pass. */
  #repeats: Repeats | undefined;
  /** How many steps and answers are on their way to the code. */
  #busy = 0;
  #questionsAsked = 0;
  #question: (Asked & { place: number }) | undefined;
  readonly #pause: (asked: Asked) => void;

  /** @param pause Is called when a question has been asked and every running step has stored its outcome. */
  constructor(attempt: Attempt<AgentShapes>, pause: (asked: Asked) => void) {
    this.#attempt = attempt;
    this.#traceOutput = outputTracer(attempt);
    this.#pause = pause;
    const { run, from } = attempt.turn;
    // Most runs are entered once, with nothing to replay.
    if (attempt.turn.index === 0 && run.entries.length === from + 1) return;
    const lastAnswers = new Map(run.turns.map(({ start }) => [start.answers, start]));
    let outputs = new Map<string | undefined, StoredOutput[]>();
    let asked: StoredQuestion | undefined;
    for (const [index, entry] of run.entries.entries()) {
      const lastTurnOutputs = outputs.get(undefined) ?? [];
      if (entry.type === "takeover" || entry.type === "turn") outputs = new Map();
      if (entry.type === "question") asked = entry.body;
      else if (entry.type === "output") {
        outputs.set(entry.step, outputs.get(entry.step) ?? []);
        outputs.get(entry.step)?.push(entry.value);
      } else if (entry.type === "step") {
        const id = stepId(entry);
        this.#ledger.steps.set(id, { entry, outputs: outputs.get(id) ?? [], isFromEarlierTurn: index < from });
        this.#ledger.order.add(id);
      } else if (entry.type === "turn" && entry.answers && lastAnswers.get(entry.answers) === entry) {
        if (asked?.kind === "returned") this.returned = { question: asked.text, answer: answerIn(entry) };
        else if (asked?.kind !== "consent") this.#addAnswer(entry.answers, answerIn(entry));
        else if (asked.step) [this.#mutedUntil, this.#repeats] = [asked.step, undefined];
        else {
          this.#repeats ??= new Repeats();
          this.#repeats.add(lastTurnOutputs);
        }
      }
    }
  }

  get isPausing(): boolean {
    return this.#question !== undefined;
  }

  /** Most calls have no step or question, and never need it. */
  get #ledger(): Ledger {
    this.#madeLedger ??= new Ledger();
    return this.#madeLedger;
  }

  get #awaitsConsent(): boolean {
    return this.#question?.body.kind === "consent";
  }

  emit(output: StoredOutput): void {
    const step = this.#currentStep()?.id;
    // The MCP client still throws the consent error, and what the code makes of that is not for the caller.
    if (this.#awaitsConsent && step === undefined) return;
    const isOld = step === undefined && (this.#mutedUntil !== undefined || this.#isRepeat(output));
    if (!isOld && this.#attempt.isOpen) this.#traceOutput?.(output);
    if (typeof output === "string" || !("hidden" in output)) this.#deliver(output, step, isOld);
  }

  /** The code has ended without passing the last answer, so what was taken for old output is this turn's. */
  unmute(): void {
    this.#endRepeats();
    for (const output of this.#muted.splice(0)) this.#send(output, undefined);
  }

  async step(name: string, fn: (step: StepContext) => unknown, { retries = 0 }: StepOptions = {}): Promise<unknown> {
    this.#refuseInsideStep("step()");
    if (typeof name !== "string" || !name || typeof fn !== "function")
      throw new Misuse("step() takes a name and a function.");
    if (!Number.isInteger(retries) || retries < 0) throw new Misuse("A step's retries must be a whole number.");
    if (this.#ledger.runningNames.has(name)) {
      throw new Misuse(
        `The step "${name}" is still running. Give parallel steps names of their own, such as "${name} 2".`,
      );
    }
    const identity = { name, occurrence: this.#count(`step ${name}`) };
    const id = stepId(identity);
    const stored = this.#ledger.steps.get(id);
    if (!stored && this.#question) return never();
    this.#reach(id);
    if (!stored) this.#repeats = undefined;
    this.#ledger.runningNames.add(name);
    this.#busy++;
    let outcome: { entry: Step; thrown?: unknown } | undefined;
    try {
      outcome = stored ?? (await this.#execute(identity, fn, retries));
      if (outcome) await this.#ledger.order.wait(id);
    } finally {
      this.#ledger.runningNames.delete(name);
      this.#done();
    }
    if (!outcome) return never();
    if (stored) this.#attempt.trace?.replayedStep(name, stored.entry.error && errorTypeOf(stored.entry.error));
    for (const yes of stored?.entry.approvals ?? []) this.approvals.replayUse(yes);
    for (const output of stored?.outputs ?? []) this.#deliver(output, id, stored?.isFromEarlierTurn ?? false);
    if (outcome.entry.error) throw revivedError(outcome.entry.error, outcome.thrown);
    // The log's own copy must not change with the code's.
    return cloneJson(outcome.entry.value);
  }

  /** Gives what `read` makes of the answer to this very question. If that throws an `AgentError`, it is asked again. */
  async ask<Answer>(body: StoredQuestion, read: (answer: StoredMessage) => Answer | Promise<Answer>): Promise<Answer> {
    this.#refuseInsideStep(`${body.kind}()`);
    const place = this.#questionsAsked++;
    const same = digestOf([body.kind, body.text, body.schema]);
    const id = this.#questionId(same, this.#count(same));
    const answer = this.#ledger.answers.get(id);
    if (!answer) return this.#askCaller({ id, body, place });
    this.#busy++;
    try {
      await this.#ledger.order.wait(id);
      const value = await read(answer);
      this.#reach(id);
      return value;
    } catch (error) {
      if (!(error instanceof AgentError)) throw error;
      return this.#askCaller({ id, body: { ...body, cause: error.detail }, place });
    } finally {
      this.#done();
    }
  }

  /** Asks a question whose answer does not come back to the place of asking. Inside a step, that step runs again. */
  interrupt(body: StoredQuestion): Promise<never> {
    const step = this.#currentStep();
    step?.drop();
    return this.#askCaller({
      id: this.#questionId(body.kind, this.#attempt.turn.index),
      body: step ? { ...body, step: step.id } : body,
      place: this.#questionsAsked++,
    });
  }

  #reach(id: string): void {
    if (id === this.#mutedUntil) [this.#mutedUntil, this.#muted] = [undefined, []];
  }

  #addAnswer(id: string, answer: StoredMessage): void {
    this.#ledger.answers.set(id, answer);
    this.#ledger.order.add(id);
    [this.#mutedUntil, this.#repeats] = [id, undefined];
  }

  #isRepeat(output: StoredOutput): boolean {
    if (this.#repeats?.take(output)) return true;
    if (typeof output === "string") this.#endRepeats();
    return false;
  }

  #endRepeats(): void {
    const text = this.#repeats?.mistakenText;
    this.#repeats = undefined;
    if (text) this.#send(text, undefined);
  }

  /** Runs a step and stores its outcome. It gives none if the step was dropped. */
  async #execute(
    identity: Pick<Step, "name" | "occurrence">,
    fn: (step: StepContext) => unknown,
    retries: number,
  ): Promise<{ entry: Step; thrown?: unknown } | undefined> {
    const { name } = identity;
    const id = stepId(identity);
    const approvals = new Set<Approval>();
    const run = () =>
      new Promise<{ value: unknown } | { thrown: unknown } | undefined>((resolve) => {
        const step = { replay: this, id, name, approvals, drop: () => resolve(undefined) };
        runningStep
          .run(step, () => this.#call(id, name, fn, retries))
          .then((value) => ({ value: copyJson(value, `The value of step "${name}"`) }))
          .then(resolve, (thrown) => resolve({ thrown }));
      });
    const judge = (outcome?: object) => ({ isStopped: !this.#attempt.isOpen, errorType: thrownType(outcome) });
    const outcome = await (this.#attempt.trace?.step(name, run, judge) ?? run());
    if (!outcome) return undefined;
    const entry: Step = {
      type: "step",
      ...identity,
      ...("thrown" in outcome ? { error: storedError(outcome.thrown) } : outcome),
      ...(approvals.size > 0 && { approvals: [...approvals] }),
    };
    await this.#attempt.record(entry);
    this.#ledger.order.add(id);
    return { ...outcome, entry };
  }

  async #call(id: string, name: string, fn: (step: StepContext) => unknown, retries: number): Promise<unknown> {
    const { scope, turn } = this.#attempt;
    const context = { signal: scope.signal, key: digestOf([turn.run.runId, id]).slice(0, 32) };
    for (let tries = 0; ; tries++) {
      const confirming = this.#attempt.confirmLease();
      if (confirming) await confirming;
      try {
        return await fn(context);
      } catch (error) {
        // Another step's request, such as a shared connect, has paused the run. This step runs again too.
        const needsConsent = this.#awaitsConsent && Object(error).code === CONSENT_REQUIRED;
        if (needsConsent) this.#currentStep()?.drop();
        if (needsConsent || tries >= retries || error instanceof Misuse || scope.isAborted) throw error;
        scope.log.warn({ err: error, step: name }, "A step failed, and will be tried again.");
      }
      const backOff = Math.min(FIRST_RETRY_MILLISECONDS * 2 ** tries, LONGEST_RETRY_MILLISECONDS);
      await sleep(backOff * (1 + Math.random() / 2), undefined, { signal: scope.signal });
    }
  }

  /** Of parallel questions, the first in call order is asked. The others come up again in the next turn. */
  #askCaller(question: Asked & { place: number }): Promise<never> {
    if (!this.#question || question.place < this.#question.place) this.#question = question;
    void this.#pauseIfIdle();
    return never();
  }

  #done(): void {
    this.#busy--;
    if (this.#question) void this.#pauseIfIdle();
  }

  async #pauseIfIdle(): Promise<void> {
    // Lets the code that an outcome has just woken reach its next step or question.
    await setImmediate();
    if (this.#question && this.#busy === 0) this.#pause({ id: this.#question.id, body: this.#question.body });
  }

  #deliver(output: StoredOutput, step: string | undefined, isOld: boolean): void {
    if (!this.#attempt.isOpen) return;
    if (typeof output === "string") this.wholeText += output;
    else if (output.type === "draft") this.wholeText += output.text;
    this.hasOutput ||= typeof output === "string" || output.type !== "progress";
    if (!isOld) this.#send(output, step);
    else if (this.#mutedUntil) this.#muted.push(output);
  }

  #send(output: StoredOutput, step: string | undefined): void {
    if (typeof output === "string") this.sentText += output;
    this.#attempt.emit(output, sizeOf(output), step);
  }

  #count(name: string): number {
    const before = this.#ledger.occurrences.get(name) ?? 0;
    this.#ledger.occurrences.set(name, before + 1);
    return before;
  }

  #questionId(what: string, occurrence: number): string {
    const { address, runId } = this.#attempt.turn.run;
    return `${address}.${digestOf([runId, what, occurrence]).slice(0, 16)}`;
  }

  /** A step of another run, such as one that calls this agent with `runAgent`, does not count. */
  #currentStep(): RunningStep | undefined {
    const step = runningStep.getStore();
    return step?.replay === this && this.#ledger.runningNames.has(step.name) ? step : undefined;
  }

  #refuseInsideStep(call: string): void {
    const step = this.#currentStep();
    if (!step) return;
    throw new Misuse(
      `${call} cannot be used inside the step "${step.name}", which is not replayed. Move it out of the step.`,
    );
  }
}

function stepId({ name, occurrence }: Pick<Step, "name" | "occurrence">): string {
  return `${occurrence} ${name}`;
}

function answerIn({ request }: TurnStart<AgentShapes>): StoredMessage {
  return request.takesAgain ? withoutAgain(request.message) : request.message;
}
