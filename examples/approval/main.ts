// A LangGraph.js graph that waits for a person's approval. The answer can come after a restart.
import { AIMessage } from "@langchain/core/messages";
import { interrupt, MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import { serve } from "foundry-agent-host";
import { fromLangGraph } from "foundry-agent-host/langgraph";
import { StateStore } from "foundry-agent-host/storage";
import { z } from "zod";

const LIMIT_WITHOUT_APPROVAL = 50;
const Refund = z.object({ order: z.string().regex(/^[\w-]{1,64}$/), amount: z.number().positive() });
const refunds = new StateStore<z.infer<typeof Refund>>("approval/refunds", { itemTtlSeconds: -1 });

const graph = new StateGraph(MessagesAnnotation)
  .addNode("refund", async ({ messages }, { configurable }) => {
    // On an answer this runs again from its first line, so nothing is changed before the interrupt.
    const args = Refund.parse(JSON.parse(messages.at(-1)?.text ?? ""));
    const isSmall = args.amount <= LIMIT_WITHOUT_APPROVAL;
    const isApproved = isSmall || interrupt({ type: "tool_approval", name: "refund", args }).type === "approve";
    // A crash can make this run twice. The thread's id is the run's, so that is still one refund.
    const id = String(configurable?.thread_id);
    if (isApproved) await refunds.put(id, args);
    return { messages: [new AIMessage(JSON.stringify({ id, ...args, status: isApproved ? "refunded" : "declined" }))] };
  })
  .addEdge(START, "refund")
  .compile();

await serve(
  fromLangGraph(graph, {
    name: "refund-approval",
    description: "Takes a refund as JSON with order and amount, asks to approve a large one, and returns its status.",
    input: Refund,
    output: Refund.extend({ id: z.string(), status: z.enum(["refunded", "declined"]) }),
    durable: true,
  }),
);
