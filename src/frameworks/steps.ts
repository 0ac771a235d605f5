// A framework's loop starts afresh whenever a run is entered again. Its model calls and tools are steps, so the loop
// gets their stored outcomes and reaches the same place without paying for anything twice.
import { AsyncLocalStorage } from "node:async_hooks";
import { type AdapterContext, logToolFailure } from "./adapter.js";

/** A tool call of the model's. */
export interface Call {
  id: string;
  name: string;
  input: unknown;
}

const MODEL_CALL_FAILED = "MODEL_CALL_FAILED";
const runningTool = new AsyncLocalStorage<Steps>();

/** The steps of one entry into a run. */
export class Steps {
  readonly #context: AdapterContext;
  readonly #approved = new Set<string>();
  #hasSpoken = false;

  constructor(context: AdapterContext) {
    this.#context = context;
  }

  /** Whether the caller is a tool, whose own model calls are part of its step. */
  get isInTool(): boolean {
    return runningTool.getStore() === this;
  }

  /**
   * One model call. `say` streams its text, in a paragraph of its own. A failure is thrown as it is, so that the
   * framework can decide whether to try again.
   */
  async model<Reply>(call: (say: (text: string) => void) => Promise<Reply>): Promise<Reply> {
    const { step, emit } = this.#context;
    let hasText = false;
    let failure: { error: unknown } | undefined;
    const say = (text: string) => {
      if (text) emit(this.#hasSpoken && !hasText ? `\n\n${text}` : text);
      hasText ||= text !== "";
    };
    try {
      const stored = await step("model", () =>
        call(say).then(
          (reply) => ({ reply: storable(reply), hasText }),
          (error) => {
            failure = { error };
            throw Object.assign(new Error("The model call failed."), { code: MODEL_CALL_FAILED });
          },
        ),
      );
      this.#hasSpoken ||= stored.hasText;
      return stored.reply as Reply;
    } catch (error) {
      if (failure) throw failure.error;
      // The failure is an earlier attempt's, so its next try is the one to replay.
      if (Object(error).code === MODEL_CALL_FAILED) return this.model(call);
      throw error;
    }
  }

  /** A decision of the user's code, such as whether a call needs approval. A replay must not decide otherwise. */
  decision<Value>(name: string, decide: () => Value | PromiseLike<Value>): Promise<Value> {
    return this.#context.step(name, async () => runningTool.run(this, decide)) as Promise<Value>;
  }

  async approve({ id, name, input }: Call): Promise<boolean> {
    const isApproved = await this.#context.approve({ name, input });
    if (isApproved) this.#approved.add(id);
    this.#hasSpoken = false;
    return isApproved;
  }

  /** Asks about a call that the framework would run unasked, unless the framework has just had it approved. */
  async allows(call: Call): Promise<boolean> {
    return this.#approved.has(call.id) || this.approve(call);
  }

  /** One execution of a tool. Callers see that it failed, and the log has the cause. */
  tool(call: Call, execute: () => unknown): Promise<unknown> {
    const { step, emit, log, approvals } = this.#context;
    const { id, name } = call;
    const run = async () => {
      emit({ type: "tool_call", ...call });
      try {
        const output = storable(await runningTool.run(this, execute));
        emit({ type: "tool_result", id, output });
        return output;
      } catch (error) {
        logToolFailure(log, name, error);
        emit({ type: "tool_result", id, output: { error: "The tool failed." } });
        throw error;
      }
    };
    this.#approved.delete(id);
    return step(`${name} ${id}`, () => approvals.runTool(call, run));
  }
}

/** A JSON copy in which bytes are base64, which the frameworks take in their place. */
function storable(value: unknown): unknown {
  const json = JSON.stringify(value, function (this: Record<string, unknown>, key, shown) {
    const given = this[key];
    return given instanceof Uint8Array ? Buffer.from(given).toString("base64") : shown;
  });
  return json && JSON.parse(json);
}

/** `target` with some members replaced. Its other methods still run on `target`, whose fields may be private. */
export function overriding<Target extends object>(target: Target, members: Partial<Target>): Target {
  return new Proxy(members as Target, {
    has: (_, key) => key in members || key in target,
    get(_, key) {
      const value = Reflect.get(Object.hasOwn(members, key) ? members : target, key);
      return typeof value === "function" ? value.bind(target) : value;
    },
  });
}
