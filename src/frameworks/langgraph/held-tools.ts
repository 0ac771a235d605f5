// Holds back the tools that a toolbox marks `require_approval: always`, and the tasks that have met a consent link.
import { createHash } from "node:crypto";
import { GraphInterrupt, getConfig, isGraphInterrupt } from "@langchain/langgraph";
import { type Approvals, toolboxRequiresApproval } from "../../index.js";

export type ToolCall = { id?: string | undefined; name: string; args: unknown };

/** The value of the interrupt that stands for a consent link. */
export const CONSENT = { type: "toolbox_consent" } as const;

/** The answers of one run. Each is for one call with its very input, which those of `interrupt()` are not. */
export class HeldTools {
  /** By the id of their interrupt. */
  readonly answers = new Map<string, unknown>();
  readonly #unnamedCalls = new Map<string, number>();
  /** For each task that has met a consent link, by its namespace: what pauses the run for that. */
  readonly #lackConsent = new Map<unknown, () => void>();
  readonly approvals: Approvals;

  constructor(approvals: Approvals) {
    this.approvals = approvals;
  }

  /**
   * Whether a call may run. It interrupts the graph if the caller has yet to say.
   *
   * @param metadata That of the task which makes the call.
   */
  allows({ id: callId, name, args }: ToolCall, metadata: Record<string, unknown> = {}): boolean {
    // LangChain's MCP client drops a tool's mark, and may put `server__` before its name.
    if (!name.split("__").some((_, index, parts) => toolboxRequiresApproval(parts.slice(index).join("__"))))
      return true;
    const call = JSON.stringify([metadata.langgraph_checkpoint_ns, name, args]);
    if (!callId) this.#unnamedCalls.set(call, (this.#unnamedCalls.get(call) ?? 0) + 1);
    const id = interruptId(`${call} ${callId || this.#unnamedCalls.get(call)}`);
    // The graph may have asked about this very call already, as its middleware does.
    if (!this.answers.has(id) && this.approvals.has({ name, input: args })) this.answers.set(id, { type: "approve" });
    if (this.answers.has(id)) return Object(this.answers.get(id)).type === "approve";
    throw interruption(id, { type: "tool_approval", name, args }, "A tool call waits for approval.");
  }

  /** The run pauses only once the graph has stopped. Else the tasks beside this one would be cut off, and run again. */
  deferConsent(pause: () => void): void {
    const path: string[] = Object(getConfig()?.metadata).langgraph_checkpoint_ns?.split("|") ?? [];
    if (path.length === 0) pause();
    // The tasks around it too, since one of them may catch the interrupt.
    for (const index of path.keys()) this.#lackConsent.set(path.slice(0, index + 1).join("|"), pause);
  }

  lacksConsent(task: unknown): boolean {
    return this.#lackConsent.has(task);
  }

  /** Interrupts a task that has met a consent link, whatever its code has made of the error. */
  checkConsent(task: unknown, thrown?: unknown): void {
    const isAsked = isGraphInterrupt(thrown) && thrown.interrupts.some(({ value }) => value?.type === CONSENT.type);
    if (this.lacksConsent(task) && !isAsked)
      throw interruption(interruptId(`${task}`), CONSENT, "A toolbox waits for consent.");
  }

  /** After the caller's answer there is nothing to pause for, and the task tries again. */
  pauseForConsent(): void {
    this.#lackConsent.values().next().value?.();
  }
}

/** LangGraph takes only 32 hexadecimal digits. */
function interruptId(name: string): string {
  return createHash("sha256").update(name).digest("hex").slice(0, 32);
}

/** LangChain may print the message, which by default holds the value. */
function interruption(id: string, value: object, message: string): GraphInterrupt {
  return Object.assign(new GraphInterrupt([{ id, value }]), { message });
}
