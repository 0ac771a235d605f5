import { Annotation, END, interrupt, START, StateGraph } from "@langchain/langgraph";
import { StateStore } from "foundry-agent-host/storage";
import { StateStoreSaver } from "./checkpointer.js";

const State = Annotation.Root({
  id: Annotation<string>,
  order: Annotation<string>,
  amount: Annotation<number>,
  status: Annotation<"waiting" | "approved" | "declined" | "refunded">,
});
type State = typeof State.State;

const LIMIT_WITHOUT_APPROVAL = 50;
const refunds = new StateStore<{ order: string; amount: number }>("approval/refunds", { itemTtlSeconds: -1 });

function assess({ amount }: State): Partial<State> {
  return { status: amount > LIMIT_WITHOUT_APPROVAL ? "waiting" : "approved" };
}

/** On an answer this runs again from its first line, so it does nothing but ask. */
function ask({ order, amount }: State): Partial<State> {
  const { answer } = interrupt<string, { answer: string }>(`Refund ${amount} for order ${order}? Answer yes or no.`);
  if (/^\s*y(es)?[.!]?\s*$/i.test(answer)) return { status: "approved" };
  if (/^\s*no?[.!]?\s*$/i.test(answer)) return { status: "declined" };
  return { status: "waiting" };
}

/** A crash can make this run twice. With the request's id as its key, that is still one refund. */
async function refund({ id, order, amount }: State): Promise<Partial<State>> {
  await refunds.put(id, { order, amount });
  return { status: "refunded" };
}

function next({ status }: State): "ask" | "refund" | typeof END {
  if (status === "waiting") return "ask";
  return status === "approved" ? "refund" : END;
}

export const graph = new StateGraph(State)
  .addNode({ assess, ask, refund })
  .addEdge(START, "assess")
  .addConditionalEdges("assess", next)
  .addConditionalEdges("ask", next)
  .addEdge("refund", END)
  .compile({ checkpointer: new StateStoreSaver("approval/checkpoints") });
