import { tool } from "ai";
import { z } from "zod";

// Replace this with a call to your own system.
const ORDERS = new Map([
  ["1001", "shipped"],
  ["1002", "being packed"],
]);

export const tools = {
  orderStatus: tool({
    description: "Gives the status of an order.",
    inputSchema: z.object({ order: z.string().describe("The order's number") }),
    execute: ({ order }) => ({ order, status: ORDERS.get(order) ?? "unknown" }),
  }),
};
