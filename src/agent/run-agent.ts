import { randomUUID } from "node:crypto";
import { currentScope, Scope } from "../host/context.js";
import { resolveLimits } from "../host/limits.js";
import { checkAgent } from "./check.js";
import type { AgentContext } from "./context.js";
import type { Agent } from "./define.js";
import { execute } from "./execute.js";
import { checkFiles } from "./input/files.js";
import { decodeInput } from "./input/input.js";
import { needsInput } from "./needs-input.js";

/**
 * Runs one turn with no server, for unit tests. Input and output are checked as on the wire, and a string is read as
 * a caller's text. Bad input rejects with an `AgentError`; what `run` throws is passed on as it is.
 *
 * @example
 * expect(await runAgent(adder, { a: 1, b: 2 })).toEqual({ sum: 3 });
 * await runAgent(deployer, request, { userId: "ann", resumed: { question: "Deploy?", answer: "yes" } });
 */
export async function runAgent<Sent, Result>(
  agent: Agent<Sent, Result>,
  input: NoInfer<Sent> | string,
  context: Partial<AgentContext> = {},
): Promise<Result> {
  checkAgent(agent);
  const { files = [], resumed, history = async () => [], progress = () => {}, conversationId = randomUUID() } = context;
  const limits = resolveLimits(undefined, 0);
  const scope = scopeFor(context);
  const stop = () => scope.abort(context.signal?.reason);
  context.signal?.throwIfAborted();
  context.signal?.addEventListener("abort", stop);
  try {
    return await scope.run(async () => {
      checkFiles(agent, files);
      const part = typeof input === "string" ? { text: input } : { data: input };
      const decoded = await decodeInput(agent.input, { parts: [part], files: [] }, limits);
      const full = { ...scope.context, conversationId, files, resumed, history, progress, needsInput } as AgentContext;
      return (await execute(agent, decoded, full, { limits })).value as Result;
    });
  } finally {
    context.signal?.removeEventListener("abort", stop);
  }
}

/** So that `getRequestContext()` agrees with the context that `run` is given. */
function scopeFor(context: Partial<AgentContext>): Scope {
  const outer = currentScope();
  const { userId, callId, sessionId, clientHeaders, correlationId = randomUUID() } = { ...outer.ids, ...context };
  const host = context.log ? { ...outer.host, log: context.log } : outer.host;
  return new Scope(host, { ...outer.ids, userId, callId, sessionId, clientHeaders, correlationId });
}
