import { randomUUID } from "node:crypto";
import { currentScope, Scope } from "../host/context.js";
import { resolveLimits } from "../host/limits.js";
import type { Attempt } from "../runs/driver.js";
import { newAddress } from "../runs/engine.js";
import { RunError } from "../runs/errors.js";
import { Run } from "../runs/run.js";
import { turnStart } from "../runs/runs.js";
import { checkAgent } from "./check.js";
import type { AgentContext } from "./context.js";
import type { Agent } from "./define.js";
import { AgentError } from "./errors.js";
import { type Executed, execute } from "./execute.js";
import { checkFiles, decodeInput, type Sent } from "./input/input.js";
import { filesIn, storedMessage } from "./message.js";
import { NeedsInput } from "./needs-input.js";
import type { StoredOutput } from "./output.js";
import { questionText } from "./questions.js";
import type { AgentShapes } from "./shapes.js";
import { NO_PAST } from "./turn-context.js";

/** What `runAgent()` takes: any part of the context, and two ways to steer the run. */
export interface RunAgentOptions extends Partial<Omit<AgentContext, "history">> {
  history?: (...options: Parameters<AgentContext["history"]>) => ReturnType<AgentContext["history"]>;
  /** The answers to the run's questions, in order: text, a value for a schema, or a boolean for an approval. */
  answers?: readonly unknown[];
  /** Ends the attempt just after a step of this name is stored, as if its process had died. A list crashes once for each. */
  crashAfter?: string | readonly string[];
}

/**
 * Runs an agent with no server and no files, for unit tests. Input and output are checked as on the wire, and a string
 * is read as a caller's text. Bad input rejects with an `AgentError`; what `run` throws is passed on as it is. At a
 * question with no answer left it gives `{ status: "input_required", question }`.
 *
 * @example
 * expect(await runAgent(adder, { a: 1, b: 2 })).toEqual({ sum: 3 });
 * await runAgent(buyer, "maps", { answers: [{ budget: 5 }, true], crashAfter: "plan" });
 */
export async function runAgent<Input, Result>(
  agent: Agent<Input, Result>,
  input: NoInfer<Input> | string,
  options: RunAgentOptions = {},
): Promise<Result> {
  checkAgent(agent);
  const { files = [], conversationId = randomUUID(), instructions } = options;
  const [answers, crashes] = [[...(options.answers ?? [])], [options.crashAfter ?? []].flat()];
  checkFiles(agent, files);
  const runId = options.runId ?? newAddress();
  const run = new Run<AgentShapes>(newAddress(), { type: "start", runId, version: undefined, durable: false });
  function send(parts: Sent["parts"], sentFiles: Sent["files"], answered?: string): void {
    const request = { message: storedMessage({ parts, files: sentFiles }), conversationId, instructions, data: null };
    run.apply(turnStart<AgentShapes>({ id: "", request, answers: answered }));
  }

  send([partOf(input)], [...files]);
  for (;;) {
    const executed = await enter(agent, run, options, crashes);
    if (!executed) {
      if (!agent.durable) throw new AgentError("WORKER_LOST", new RunError("WORKER_LOST").message);
      run.apply({ type: "takeover", afterCrash: true });
    } else if ("asked" in executed) {
      const { id, body } = executed.asked;
      if (answers.length === 0) return new NeedsInput(questionText(body)) as Result;
      const answer = answers.shift();
      run.apply({ type: "question", id, body, at: Date.now(), outputBytes: 0 });
      send([partOf(body.approval && typeof answer === "boolean" ? (answer ? "yes" : "no") : answer)], [], id);
    } else if (crashes.length > 0) {
      const names = new Set(run.entries.flatMap((entry) => (entry.type === "step" ? entry.name : [])));
      throw new Error(
        `crashAfter names "${crashes[0]}", but no such step ran. These did: ${JSON.stringify([...names])}`,
      );
    } else return executed.value as Result;
  }
}

function partOf(value: unknown): Sent["parts"][number] {
  return typeof value === "string" ? { text: value } : { data: value };
}

/** One attempt. It gives nothing if it has crashed. */
function enter(
  agent: Agent,
  run: Run<AgentShapes>,
  options: RunAgentOptions,
  crashes: string[],
): Promise<Executed | undefined> {
  const {
    answers: _answers,
    crashAfter: _crashAfter,
    signal,
    log: _log,
    emit,
    progress,
    remember,
    ...overrides
  } = options;
  const limits = resolveLimits(undefined, 0);
  const scope = scopeFor(options);
  const stop = () => scope.abort(signal?.reason);
  signal?.throwIfAborted();
  signal?.addEventListener("abort", stop);
  let isOpen = true;

  function show(output: StoredOutput): void {
    if (typeof output === "string") emit?.(output);
    else if (output.type === "progress") progress?.(output.text);
    else if (output.type === "memory") remember?.(output.value);
    else if (output.type === "file") emit?.({ ...filesIn([{ parts: [], files: [output] }])[0] } as never);
    else if (output.type !== "draft") emit?.(output);
  }

  return new Promise<Executed | undefined>((resolve, reject) => {
    const attempt: Attempt<AgentShapes> = {
      turn: run.lastTurn,
      scope,
      get isOpen() {
        return isOpen;
      },
      count: () => true,
      requireLog() {},
      // A process that has died does nothing more, not even in a `catch`.
      confirmLease: () => (isOpen ? undefined : new Promise(() => {})),
      emit(value, _bytes, step) {
        run.apply({ type: "output", value, step });
        show(value);
      },
      async record(step) {
        scope.signal.throwIfAborted();
        if (isOpen) run.apply(step);
        if (isOpen && crashes.includes(step.name)) {
          crashes.splice(crashes.indexOf(step.name), 1);
          isOpen = false;
          resolve(undefined);
        }
        await this.confirmLease();
      },
    };
    const { history } = options;
    const past = history ? { ...NO_PAST, runs: async () => [{ entries: await history({ tools: true }) }] } : NO_PAST;
    const { parts } = (run.turns[0] as typeof run.lastTurn).start.request.message;
    scope
      .run(async () => {
        const input = await decodeInput(agent.input, { parts, files: [] }, limits);
        return execute({ agent, attempt, input, past, limits, overrides: overrides as Partial<AgentContext> });
      })
      .then(resolve, reject);
  }).finally(() => {
    isOpen = false;
    signal?.removeEventListener("abort", stop);
  });
}

/** So that `getRequestContext()` agrees with the context that `run` is given. */
function scopeFor(context: RunAgentOptions): Scope {
  const outer = currentScope();
  const { userId, callId, sessionId, clientHeaders, correlationId = randomUUID() } = { ...outer.ids, ...context };
  const host = context.log ? { ...outer.host, log: context.log } : outer.host;
  return new Scope(host, { ...outer.ids, userId, callId, sessionId, clientHeaders, correlationId });
}
