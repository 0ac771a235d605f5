// The tools of the table, in no framework's form. A fixture turns each into a tool of its own framework.
import { z } from "zod";

/** `ran` is called with `"NAME ORDER"` for each execution. */
export function toolsFor(ran) {
  const tool = (name, needsApproval, result) => ({
    name,
    description: `The tool ${name}.`,
    schema: z.object({ order: z.string() }),
    needsApproval,
    async execute({ order }) {
      ran(`${name} ${order}`);
      if (order === "missing") throw new Error("There is no such order.");
      return result(order);
    },
  });
  return [tool("lookup", false, (order) => `parcel-${order}`), tool("refund", true, (order) => `receipt-${order}`)];
}
