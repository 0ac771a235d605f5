// Holds back the tools that a toolbox marks `require_approval: always`.
import { createHash } from "node:crypto";
import { GraphInterrupt } from "@langchain/langgraph";
import { toolboxRequiresApproval } from "../../index.js";
import type { Approvals } from "../approvals.js";

export type ToolCall = { id?: string | undefined; name: string; args: unknown };

/** The answers of one run. Each is for one call with its very input, which those of `interrupt()` are not. */
export class HeldTools {
  /** By the id of their interrupt. */
  readonly answers = new Map<string, unknown>();
  readonly #unnamedCalls = new Map<string, number>();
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
    // LangGraph takes only 32 hexadecimal digits as an id.
    const id = createHash("sha256")
      .update(`${call} ${callId || this.#unnamedCalls.get(call)}`)
      .digest("hex")
      .slice(0, 32);
    // The graph may have asked about this very call already, as its middleware does.
    if (!this.answers.has(id) && this.approvals.has({ name, input: args })) this.answers.set(id, { type: "approve" });
    if (this.answers.has(id)) return Object(this.answers.get(id)).type === "approve";
    const interrupt = new GraphInterrupt([{ id, value: { type: "tool_approval", name, args } }]);
    // LangChain may print the message, which would hold the input.
    throw Object.assign(interrupt, { message: "A tool call waits for approval." });
  }
}
